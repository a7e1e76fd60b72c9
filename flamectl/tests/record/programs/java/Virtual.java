/** Works on a virtual thread, which is put aside now and then. It compiles for JDK 8, and needs 21. */
public class Virtual {
    static volatile long sink;

    static void spin() {
        for (long round = 0; round < 2000000; round++) sink += round;
    }

    static void serve() {
        for (long end = System.nanoTime() + 2000000000L; System.nanoTime() < end; Thread.yield()) spin();
    }

    public static void main(String[] arguments) throws Exception {
        Runnable task = Virtual::serve;
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }
}
