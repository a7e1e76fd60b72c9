import java.io.OutputStream;
import java.net.URI;
import java.util.List;
import java.util.Random;
import javax.tools.*;

/** A service that compiles a class for each request, and so takes minutes to warm up. */
public class Builder {
    static final double REQUESTS_A_SECOND = 6;
    static final String METHOD =
        "static Object f%d(List<String> words) { return words.stream().filter(w -> w.length() > 1)"
            + ".collect(Collectors.groupingBy(String::length)); }\n";

    public static void main(String[] args) throws Exception {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        JavaFileManager nowhere =
            new ForwardingJavaFileManager<>(compiler.getStandardFileManager(null, null, null)) {
                public JavaFileObject getJavaFileForOutput(
                    Location place, String name, JavaFileObject.Kind kind, FileObject source) {
                    return new Text("");
                }
            };
        StringBuilder source = new StringBuilder("import java.util.*; import java.util.stream.*; class A {");
        for (int n = 0; n < 6; n++) source.append(METHOD.formatted(n));
        List<Text> files = List.of(new Text(source + "}"));
        Random random = new Random();
        for (double due = System.currentTimeMillis(); ; due += 1000 * random.nextExponential() / REQUESTS_A_SECOND) {
            Thread.sleep(Math.max(0, (long) due - System.currentTimeMillis()));
            compiler.getTask(null, nowhere, null, List.of("-proc:none"), null, files).call();
        }
    }

    static class Text extends SimpleJavaFileObject {
        final String text;

        Text(String text) {
            super(URI.create("text:///A.java"), Kind.SOURCE);
            this.text = text;
        }

        public CharSequence getCharContent(boolean ignoresErrors) {
            return text;
        }

        public OutputStream openOutputStream() {
            return OutputStream.nullOutputStream();
        }
    }
}
