//! Finding the script, module, jar or main class on an interpreter's command line.
//!
//! Every other argument may be a secret. So only known options are skipped, and any doubt about
//! which word is the script ends the search.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::word_list::is_listed;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Target {
    File(PathBuf),
    /// Or a main class.
    Module(String),
    /// Nothing is named, so it reads its standard input.
    Input,
    /// Code on the command line, or a line that is not understood.
    Other,
}

/// Lists of words have spaces between them.
pub(super) struct Interpreter {
    /// Letters that can be joined, as in `-eu`.
    switches: &'static str,
    /// Letters whose value is the rest of their word, or else the next word.
    valued: &'static str,
    /// Letters whose value, if any, is the rest of their word.
    suffixed: &'static str,
    /// Whole words without a value. One that ends in `*` stands for all that start so.
    long_switches: &'static str,
    /// Whole words whose value is the next word, or follows a `=`.
    long_valued: &'static str,
    extensions: &'static str,
    /// What it appends to a name that is no file.
    pub completions: &'static [&'static str],
    dialect: Dialect,
}

#[derive(PartialEq, Eq)]
enum Dialect {
    Plain,
    Java,
    Php,
    Python,
    Shell,
}

const PLAIN: Interpreter = Interpreter {
    switches: "",
    valued: "",
    suffixed: "",
    long_switches: "",
    long_valued: "",
    extensions: "",
    completions: &[],
    dialect: Dialect::Plain,
};

pub(super) static SHELL: Interpreter = Interpreter {
    switches: "abefhiklmnprtuvxBCEHPT",
    valued: "oO",
    long_switches: "--login --noediting --noprofile --norc --posix --restricted --verbose",
    long_valued: "--init-file --rcfile",
    extensions: "sh bash zsh",
    dialect: Dialect::Shell,
    ..PLAIN
};

static PYTHON: Interpreter = Interpreter {
    switches: "bBdEiIOPqRsSuvx",
    valued: "WX",
    long_valued: "--check-hash-based-pycs",
    extensions: "py pyc pyz",
    completions: &["/__main__.py"],
    dialect: Dialect::Python,
    ..PLAIN
};

static NODE: Interpreter = Interpreter {
    long_switches: "--abort-on-uncaught-exception --enable-source-maps --experimental-modules \
        --experimental-strip-types --experimental-vm-modules --expose-gc --expose_gc --harmony* \
        --inspect --inspect=* --inspect-brk --inspect-brk=* --interpreted-frames-native-stack \
        --jitless --max-old-space-size=* --max_old_space_size=* --max-semi-space-size=* \
        --max_semi_space_size=* --no-* --openssl-legacy-provider --optimize-for-size \
        --perf-basic-prof* --perf-prof* --preserve-symlinks* --stack-size=* --stack-trace-limit=* \
        --trace-deprecation --trace-gc --trace-uncaught --trace-warnings --use-openssl-ca --watch",
    long_valued: "-C -r --conditions --disable-warning --dns-result-order --env-file \
        --experimental-loader --import --loader --max-http-header-size --require \
        --unhandled-rejections",
    extensions: "js cjs mjs ts cts mts",
    completions: &[".js", "/index.js"],
    ..PLAIN
};

static RUBY: Interpreter = Interpreter {
    switches: "acdlnpsSUvwW0123456789",
    valued: "CEIr",
    suffixed: "Fi",
    long_switches: "--disable-* --disable=* --enable-* --enable=* --jit --verbose --yjit --yjit-*",
    long_valued: "--disable --enable --encoding",
    extensions: "rb",
    ..PLAIN
};

static PERL: Interpreter = Interpreter {
    switches: "aclnpsStTUwWX0123456789",
    valued: "I",
    suffixed: "imM",
    extensions: "pl",
    ..PLAIN
};

static PHP: Interpreter = Interpreter {
    switches: "nqCH",
    valued: "cdz",
    long_switches: "--no-php-ini",
    long_valued: "--define --php-ini",
    extensions: "php phar",
    dialect: Dialect::Php,
    ..PLAIN
};

static JAVA: Interpreter = Interpreter {
    long_switches: "-D* -X* -agentlib:* -agentpath:* -client -da -da:* -disableassertions* -dsa -ea \
        -ea:* -enableassertions* -esa -javaagent:* -server -showversion -verbose -verbose:* \
        --enable-preview --illegal-access=* --sun-misc-unsafe-memory-access=*",
    long_valued: "-classpath -cp -p --add-exports --add-modules --add-opens --add-reads \
        --class-path --enable-native-access --limit-modules --module-path --patch-module --source \
        --upgrade-module-path",
    extensions: "jar war java",
    dialect: Dialect::Java,
    ..PLAIN
};

static DOTNET: Interpreter = Interpreter {
    long_switches: "exec",
    long_valued: "--additional-deps --additionalprobingpath --depsfile --fx-version --roll-forward \
        --runtimeconfig",
    extensions: "dll",
    ..PLAIN
};

impl Interpreter {
    /// The interpreter with this file name, and its name without a version that upgrades change.
    pub fn called(name: &str) -> Option<(&'static str, &'static Self)> {
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        Some(match stem {
            "python" if name.starts_with("python2") => ("python2", &PYTHON),
            "python" | "platform-python" => ("python3", &PYTHON),
            "pypy" | "pypy3-c" => ("pypy3", &PYTHON),
            "node" | "nodejs" => ("node", &NODE),
            "java" => ("java", &JAVA),
            "ruby" => ("ruby", &RUBY),
            "perl" => ("perl", &PERL),
            "php" => ("php", &PHP),
            "dotnet" => ("dotnet", &DOTNET),
            "bash" => ("bash", &SHELL),
            "zsh" => ("zsh", &SHELL),
            "sh" | "ash" | "dash" => ("sh", &SHELL),
            _ => return None,
        })
    }

    /// The one that runs when the file `executed` has led the kernel to `executable`.
    pub fn behind(executed: &str, executable: &str) -> Option<(&'static str, &'static Self)> {
        match executable {
            "busybox" if executed.ends_with(".sh") => Self::called("sh"),
            "busybox" => Self::called(executed),
            _ => Self::called(executable),
        }
    }

    /// Whether `path` has the extension of its scripts.
    pub fn reads(&self, path: &Path) -> bool {
        (path.extension().and_then(OsStr::to_str)).is_some_and(|it| is_listed(self.extensions, it))
    }

    pub fn target(&self, arguments: &[Vec<u8>]) -> Target {
        self.search(arguments).unwrap_or(Target::Other)
    }

    fn search(&self, arguments: &[Vec<u8>]) -> Option<Target> {
        let mut words = arguments.iter().map(Vec::as_slice);
        // A title has taken the place of the arguments unless they start with its own name.
        let own = str::from_utf8(words.next()?.rsplit(|it| *it == b'/').next()?).ok()?;
        Self::called(own.trim_start_matches('-')).filter(|it| std::ptr::eq(it.1, self))?;
        let mut wants_class = self.dialect == Dialect::Java;
        while let Some(bytes) = words.next() {
            let word = &*String::from_utf8_lossy(bytes);
            let (option, value) = word.split_once('=').unzip();
            match (&self.dialect, word) {
                (Dialect::Java, "-jar") => wants_class = false,
                (Dialect::Java, "-m" | "--module") => return module(words.next()?),
                (Dialect::Java, _) if option == Some("--module") => {
                    return module(value?.as_bytes());
                }
                // The file of arguments may name the class, which makes the next word its argument.
                (Dialect::Java, _) if word.starts_with('@') => return None,
                (Dialect::Php, "-f") => return file(words.next()?),
                (Dialect::Php | Dialect::Java, "--") => return None,
                (_, "--") => return file(words.next()?),
                _ if self.is_long_switch(word) => {}
                _ if is_listed(self.long_valued, word) => _ = words.next()?,
                _ if option.is_some_and(|it| is_listed(self.long_valued, it)) => {}
                _ if word.starts_with(['-', '+']) => match self.skip_letters(word)? {
                    Rest::Nothing => {}
                    Rest::Value => _ = words.next()?,
                    Rest::Module("") => return module(words.next()?),
                    Rest::Module(name) => return module(name.as_bytes()),
                },
                _ if wants_class && !word.ends_with(".java") => return module(bytes),
                _ => return file(bytes),
            }
        }
        Some(Target::Input)
    }

    fn is_long_switch(&self, word: &str) -> bool {
        let mut switches = self.long_switches.split_ascii_whitespace();
        switches.any(|it| (it.strip_suffix('*')).map_or(it == word, |it| word.starts_with(it)))
    }

    fn skip_letters<'a>(&self, word: &'a str) -> Option<Rest<'a>> {
        let is_shell = self.dialect == Dialect::Shell;
        let letters = word.strip_prefix('-');
        let letters = letters.or(word.strip_prefix('+').filter(|_| is_shell))?;
        let rest = letters.trim_start_matches(|it| self.switches.contains(it));
        let mut rest = rest.chars();
        let Some(letter) = rest.next() else {
            return (!letters.is_empty()).then_some(Rest::Nothing);
        };
        match rest.as_str() {
            name if letter == 'm' && self.dialect == Dialect::Python => Some(Rest::Module(name)),
            "" if self.valued.contains(letter) => Some(Rest::Value),
            // Shells differ on `-oe`, and Perl goes on to further options after a space.
            rest if is_shell || rest.contains(char::is_whitespace) => None,
            _ if self.valued.contains(letter) || self.suffixed.contains(letter) => {
                Some(Rest::Nothing)
            }
            _ => None,
        }
    }
}

/// What belongs to a word of options.
enum Rest<'a> {
    Nothing,
    Value,
    Module(&'a str),
}

fn file(word: &[u8]) -> Option<Target> {
    (!matches!(word, b"" | b"-")).then(|| Target::File(OsStr::from_bytes(word).into()))
}

fn module(word: &[u8]) -> Option<Target> {
    let name = str::from_utf8(word).ok().filter(|it| !it.is_empty())?;
    (name.chars())
        .all(|it| it.is_alphanumeric() || "._$/".contains(it))
        .then(|| Target::Module(name.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` parts the arguments.
    fn found(line: &str) -> Option<String> {
        let name = line.split(['|', ' ', ':']).next().unwrap();
        let (_, interpreter) = Interpreter::called(name.rsplit('/').next().unwrap()).unwrap();
        match interpreter.target(&Vec::from_iter(line.split('|').map(Vec::from))) {
            Target::File(path) => Some(path.to_str().unwrap().into()),
            Target::Module(name) => Some(name),
            Target::Input | Target::Other => None,
        }
    }

    #[test]
    fn the_script_is_found_past_options_and_their_values() {
        for (line, script) in [
            ("/usr/bin/python3.11|shop.py|SECRET", "shop.py"),
            ("python3|-uX|SECRET|-WSECRET|--|shop.py", "shop.py"),
            ("python|-Bm|http.server|SECRET", "http.server"),
            ("python3|-mhttp.server|SECRET", "http.server"),
            (
                "java|-cp|SECRET|-Dkey=SECRET|com.acme.Main|SECRET",
                "com.acme.Main",
            ),
            (
                "java|-jar|-Xmx1g|--add-opens=SECRET|orders.jar|SECRET",
                "orders.jar",
            ),
            ("java|com.acme.Main|-jar|SECRET", "com.acme.Main"),
            (
                "java|-p|SECRET|--module=shop/shop.Main|SECRET",
                "shop/shop.Main",
            ),
            ("java|--source|17|Tool.java|SECRET", "Tool.java"),
            (
                "node|--require|SECRET|--inspect=SECRET|app.js|SECRET",
                "app.js",
            ),
            ("ruby3.1|-W0|-I|SECRET|-rSECRET|--yjit|x.rb", "x.rb"),
            ("perl|-wT|-MSECRET|-I|SECRET|x.pl|SECRET", "x.pl"),
            ("php8.2|-d|SECRET|-f|x.php|SECRET", "x.php"),
            ("dotnet|exec|--depsfile|SECRET|x.dll|SECRET", "x.dll"),
            ("bash|--norc|-euo|SECRET|+x|job.sh|SECRET", "job.sh"),
        ] {
            assert_eq!(found(line).as_deref(), Some(script), "{line}");
        }
    }

    #[test]
    fn code_unknown_options_and_titles_give_no_script() {
        for line in [
            "python3|-c|SECRET|SECRET.py",
            "python3|-ucSECRET|SECRET.py",
            "python3|-|SECRET.py",
            "python3|--new|SECRET.py",
            "python3|-X",
            "python3 SECRET.py",
            "python3: SECRET|SECRET.py",
            "python3|||SECRET.py",
            "java|@options|SECRET",
            "java|--new|SECRET|com.acme.Main",
            "java|key=SECRET",
            "node|-e|SECRET|SECRET.js",
            "node|--eval=SECRET|SECRET.js",
            "node|--snapshot-blob=x|SECRET.js",
            "node|--title|SECRET.js|app.js",
            "ruby|-W0e|SECRET|SECRET.rb",
            "perl|-0777ne|SECRET|SECRET.pl",
            "perl|-i.bak -e|SECRET|SECRET.pl",
            "php|-r|SECRET",
            "php|--|SECRET.php",
            "bash|-ec|SECRET|SECRET.sh",
            "bash|-s|SECRET.sh",
            "zsh|-oerrexit|job.sh|SECRET.sh",
        ] {
            assert_eq!(found(line), None, "{line}");
        }
    }
}
