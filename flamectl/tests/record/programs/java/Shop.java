package shop;

import java.util.function.IntToLongFunction;

/** Known call chains: through a lambda, and through C and back. The argument is the seconds to run. */
public class Shop {
    static volatile long sink;

    static long checksum(int rounds) {
        long sum = 0;
        for (long round = 0; round < rounds; round++) sum = (sum * 31 + round) % 1000003;
        return sum;
    }

    static class Cart {
        long total(IntToLongFunction price) {
            return price.applyAsLong(2000) + 1;
        }
    }

    static void checkout() {
        sink = new Cart().total(rounds -> checksum(rounds) + 1);
    }

    static native long relay(int rounds);

    static long größe(int rounds) {
        return checksum(rounds) + 1;
    }

    static void restock() {
        sink = relay(2000);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(new java.io.File("librelay.so").getAbsolutePath());
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        while (System.nanoTime() < end) {
            checkout();
            restock();
        }
        System.out.println("done");
    }
}
