//! Whose code is blamed in a language with a runtime.

use crate::host::Host;
use crate::verdicts::{assert_harmless, compare, told};

/// A service that spends alike in `calls` and two others of the same file, all below `callers`.
fn host(callers: &str, calls: &str, file: &str) -> Host {
    let others = format!("{callers};load ({file}) 0.1\n{callers};save ({file}) 0.1");
    Host::default().with("app", &format!("{callers};{calls} 0.1\n{others}"))
}

#[track_caller]
fn assert_blames(before: &Host, slower: &str, function: &str) {
    let after = before.clone().scaled("app", slower, 3.0);
    assert_eq!(
        told(&compare(before, &after)),
        [format!("app: regression: {function}")]
    );
}

#[test]
fn the_users_function_is_blamed_for_the_libraries_that_it_calls() {
    for (file, libraries) in [
        (
            "/var/lib/python-shop/shop.py",
            &[
                "loads (/usr/lib/python3.11/json/__init__.py)",
                "loads (/usr/lib64/python3.12/json/__init__.py)",
                "join (<frozen posixpath>)",
                "get (/srv/venv/lib/python3.11/site-packages/requests/api.py)",
            ][..],
        ),
        (
            "shop/Cart.java",
            &[
                "java.util.HashMap.get (java/util/HashMap.java)",
                "javax.crypto.Cipher.update (javax/crypto/Cipher.java)",
                "jdk.internal.misc.Unsafe.copyMemory (jdk/internal/misc/Unsafe.java)",
                "sun.nio.ch.IOUtil.read (sun/nio/ch/IOUtil.java)",
                "kotlin.text.Regex.find (kotlin/text/Regex.kt)",
                "scala.Option.map (scala/Option.scala)",
            ],
        ),
        (
            "/srv/shop.rb",
            &[
                "Set#add (/usr/lib/ruby/3.1.0/set.rb)",
                "Array#each (<internal:array>)",
                "Rack::Lint#call (/var/lib/gems/3.1.0/gems/rack-3.1.0/lib/rack/lint.rb)",
            ],
        ),
        (
            "/srv/Cart.php",
            &[
                "Lexer::tokenize (/srv/vendor/twig/twig/src/Lexer.php)",
                "Lexer::tokenize (/usr/share/php/Twig/Lexer.php)",
            ],
        ),
        (
            "/srv/lib/Cart.pm",
            &[
                "JSON::PP::encode (/usr/share/perl/5.36/JSON/PP.pm)",
                "URI::new (/usr/share/perl5/URI.pm)",
                "URI::new (/srv/local/lib/perl5/URI.pm)",
            ],
        ),
        (
            "/srv/shop.js",
            &[
                "readSync (node:fs)",
                "write (node:internal/streams/writable)",
                "parse (/srv/node_modules/qs/lib/parse.js)",
            ],
        ),
    ] {
        for library in libraries {
            let before = host("main", &format!("total ({file});{library};Native"), file);
            let name = file.rsplit('/').next().unwrap();
            assert_blames(&before, "Native", &format!("total ({name})"));
        }
    }
}

#[test]
fn a_program_that_is_a_package_or_a_tool_of_its_language_has_functions_to_blame() {
    let launcher = "main;<module> (/srv/venv/bin/gunicorn)";
    for (callers, function, file) in [
        (
            launcher,
            "total",
            "/srv/venv/lib/python3.11/site-packages/shop/cart.py",
        ),
        (launcher, "total", "/usr/lib/python3.11/http/server.py"),
        ("main", "total", "/usr/lib/node_modules/shop/cart.js"),
        (
            "main",
            "com.sun.tools.javac.comp.Attr.visit",
            "com/sun/tools/javac/comp/Attr.java",
        ),
    ] {
        let before = host(callers, &format!("{function} ({file});Native"), file);
        let name = file.rsplit('/').next().unwrap();
        assert_blames(&before, "Native", &format!("{function} ({name})"));
    }
    let lines = ["read", "check", "write"]
        .map(|it| format!("main;jdk.jshell.Tool.{it} (Tool.java);Native 0.1"));
    let before = Host::default().with("app", &lines.join("\n"));
    assert_blames(&before, "check", "jdk.jshell.Tool.check (Tool.java)");
}

#[test]
fn the_top_level_of_a_script_is_blamed_for_its_own_work_and_not_for_its_framework() {
    let server = "main;<module> (shop.py);serve (/usr/lib/python3.11/socketserver.py)";
    let before = host(
        server,
        "accept (/usr/lib/python3.11/socket.py);Native",
        "shop.py",
    );
    assert_blames(&before, "Native", "accept (socket.py)");
    let before = host("main;<module> (shop.py)", "Native", "shop.py");
    assert_blames(&before, "Native", "<module> (shop.py)");
}

#[test]
fn a_jit_moves_cost_without_a_restart_and_an_interpreter_does_not() {
    let sides = |ending: &str| {
        let [file, callee] = [format!("shop.{ending}"), format!(";tax (shop.{ending})")];
        let before = host("main", &format!("total ({file}){callee}"), &file)
            .with("app", &format!("main;total ({file}) 0.05"));
        let inlined = before.clone().renamed("app", &callee, "");
        [before, inlined]
    };
    for ending in ["java", "kt", "scala", "js", "mjs", "cjs", "ts"] {
        let [before, inlined] = sides(ending);
        assert_harmless(&compare(&before, &inlined), &["app: moved"]);
        assert_harmless(&compare(&inlined, &before), &["app: moved"]);
    }
    let [before, after] = sides("py");
    assert!(told(&compare(&before, &after)).contains(&"app: regression: total (shop.py)".into()));
}
