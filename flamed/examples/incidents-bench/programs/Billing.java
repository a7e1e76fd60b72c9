import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Answers each line with a line. applyTax has 40% of its time. */
public class Billing {
    static final int ITEMS = 100000, TAX_ROUNDS = 1;

    static int applyTax(int sum) {
        for (int item = 0; item < 8 * ITEMS * TAX_ROUNDS; item++) sum = sum * 33 ^ item;
        return sum;
    }

    static int discount(int sum) {
        for (int item = 0; item < 3 * ITEMS; item++) sum = sum * 17 ^ item;
        return sum;
    }

    static int parse(int sum) {
        for (int item = 0; item < 5 * ITEMS; item++) sum = sum * 65 ^ item;
        return sum;
    }

    static int render(int sum) {
        for (int item = 0; item < 4 * ITEMS; item++) sum = sum * 9 ^ item;
        return sum;
    }

    static int price(int sum) {
        return discount(applyTax(sum));
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        for (int sum = 1; lines.readLine() != null; System.out.println(sum)) sum = render(price(parse(sum)));
    }
}
