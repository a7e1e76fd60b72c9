/** Under the serial collector the loop has no safepoint, and the next one is in another method. */
public class Loops {
    static long sum;

    static long heavy() {
        long own = sum;
        for (int round = 0; round < 8000; round++) own = own * 31 + round ^ (own >>> 7);
        return own;
    }

    static void innocent() {
        Runtime.getRuntime().freeMemory();
    }

    static void step() {
        sum = heavy();
        innocent();
    }

    public static void main(String[] arguments) {
        for (long end = System.nanoTime() + 2000000000L; System.nanoTime() < end; ) step();
    }
}
