import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.IntUnaryOperator;

/**
 * Loads, compiles, deoptimises and unloads classes of one shape. A class's number is also in the name
 * of its method, and says which method calls it.
 */
public class Storm {
    static volatile Object garbage;
    static volatile int sink;

    static class Loader extends ClassLoader {
        IntUnaryOperator load(String template, int number) throws Exception {
            byte[] bytes = template.replace("_00000", "_" + number).getBytes(StandardCharsets.ISO_8859_1);
            return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static int from0(IntUnaryOperator plugin, int rounds) {
        return plugin.applyAsInt(rounds) + 1;
    }

    static int from1(IntUnaryOperator plugin, int rounds) {
        return plugin.applyAsInt(rounds) + 2;
    }

    static int from2(IntUnaryOperator plugin, int rounds) {
        return plugin.applyAsInt(rounds) + 3;
    }

    static void use(IntUnaryOperator plugin, int number) {
        for (int call = 0; call < 8000; call++) {
            // The last calls take a branch that the compiler has left out.
            int rounds = call < 7990 ? 200 : -200;
            sink = number % 3 == 0 ? from0(plugin, rounds) : number % 3 == 1 ? from1(plugin, rounds) : from2(plugin, rounds);
            garbage = new int[500];
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template = new String(Files.readAllBytes(Paths.get("Plugin_00000.class")), StandardCharsets.ISO_8859_1);
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (int number = 10000; System.nanoTime() < end; number++) {
            use(new Loader().load(template, number), number);
            if (number % 8 == 0) System.gc();
        }
    }
}
