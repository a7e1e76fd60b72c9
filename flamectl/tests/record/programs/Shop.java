/** Keeps one method hot, for the given number of rounds. */
public class Shop {
    static long checksum(int rounds) {
        long sum = 0;
        for (int round = 0; round < rounds; round++) sum = (sum * 31 + round) % 1000003;
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        long total = 0;
        for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
            total += checksum(20_000_000);
            if (round == 2) new java.io.File("ready").createNewFile();
        }
        System.out.println(total);
    }
}
