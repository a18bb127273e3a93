// Interpreted and compiled methods, allocation, and calls into the VM and native code.
import java.util.ArrayList;
import java.util.HashMap;

public class Work {
    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static int collections(int count) {
        HashMap<String, Integer> map = new HashMap<>();
        for (int i = 0; i < count; i++)
            map.merge("key" + i * 7919 % 5003, 1, Integer::sum);
        ArrayList<String> keys = new ArrayList<>(map.keySet());
        keys.sort(null);
        return keys.stream().mapToInt(String::length).sum();
    }

    public static void main(String[] args) {
        long sum = 0;
        for (int round = 0; round < 150; round++)
            sum += fibonacci(30) + collections(50000) + new Throwable().getStackTrace().length;
        System.out.println(sum);
    }
}
