<?php // Compiles and renders a page with the Twig in its working folder: once for a web server, and with
// `serve` for ever. With `trace` it prints PHP's own backtrace at each call, from a copy of Twig that notes those.
error_reporting(E_ERROR);
$mode = $argv[1] ?? 'once';
spl_autoload_register(function ($class) use ($mode) {
    $file = getcwd() . '/' . strtr($class, '\\', '/') . '.php';
    if ($mode == 'trace' && is_file($file)) {
        $noting = preg_replace('/\bfunction ?\w*\([^{;]*\)[\s\w:?\\\\|]*\{/', '$0 \note();', file_get_contents($file));
        file_put_contents($file = dirname($file) . '/noting-' . basename($file), $noting);
    }
    if (is_file($file)) require $file;
});

function note() {
    $places = [];
    foreach (debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS) as $call) {
        if ($call['function'] == 'request') break;
        $file = str_replace('noting-', '', basename($call['file'] ?? ''));
        if (substr($file, -4) == '.php') array_unshift($places, "$file:$call[line]");
    }
    $GLOBALS['backtraces'][implode(' ', $places)] = true;
}

function request($twig) {
    for ($turn = 0; $turn < 50; $turn++) {
        $twig->compileSource($twig->getLoader()->getSourceContext('cart'));
        $twig->render('cart', ['items' => range('a', 'z')]);
    }
}

$page = '{% for item in items|sort %}<li class="{{ loop.first ? "a" : "b" }}">{{ item }}{% endfor %}';
$twig = new Twig\Environment(new Twig\Loader\ArrayLoader(['cart' => $page]));
$twig->render('cart', ['items' => ['a']]);
if ($mode == 'serve') touch('ready');
do request($twig); while ($mode == 'serve');
if ($mode == 'trace') echo implode("\n", array_keys($backtraces));
