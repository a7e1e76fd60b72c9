import java.util.ArrayList;
import java.util.List;

/** Spends three quarters of its time in price and the rest in tax, and then allocates in pack. */
public class Shop {
    static volatile long sum;
    static final List<byte[]> parcels = new ArrayList<>();

    static void spin(int rounds) {
        for (int i = 0; i < rounds; i++) sum += i;
    }

    static void price() {
        spin(3_000_000);
    }

    static void tax() {
        spin(1_000_000);
    }

    static void pack() {
        for (int i = 0; i < 4096; i++) {
            parcels.clear();
            parcels.add(new byte[16 << 10]);
        }
    }

    public static void main(String[] arguments) {
        Runnable checkout = () -> {
            price();
            tax();
        };
        for (int round = 0; round < 30; round++) checkout.run();
        pack();
    }
}
