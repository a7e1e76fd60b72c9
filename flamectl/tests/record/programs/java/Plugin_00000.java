/** Storm makes its classes from this one. */
public class Plugin_00000 implements java.util.function.IntUnaryOperator {
    static int work_00000(int rounds) {
        long sum = rounds < 0 ? Integer.toString(rounds).length() : 0;
        for (long round = 0; round < rounds; round++) sum = (sum * 31 + round) % 1000003;
        return (int) sum;
    }

    public int applyAsInt(int rounds) {
        return work_00000(rounds) + 1;
    }
}
