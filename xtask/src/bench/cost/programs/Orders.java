import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;

/** Builds, encodes, sorts and searches orders until it is ended. */
public class Orders {
    record Order(int id, String note) {}

    static final Pattern ITEM = Pattern.compile("item (\\d+)");
    static volatile long found;

    static void handle() {
        List<Order> orders = new ArrayList<>();
        for (int id = 0; id < 2000; id++) orders.add(new Order(id, "item " + id));
        orders.sort(Comparator.comparing(Order::note));
        found += ITEM.matcher(orders.toString()).results().count();
    }

    public static void main(String[] arguments) {
        while (true) handle();
    }
}
