/** The event generator and result digest. Every event is a pure function of its index. */
public final class Events {
    public static final long SEED = Long.getLong("seed", 1);
    static final long BASE_TIME = 1_700_000_000_000L;
    static final String[] STATES = {"AZ", "CA", "ID", "OR", "WA", "WY"};
    static final String[] SHORT = pool(0, 12), MEDIUM = pool(1, 48), LONG = pool(2, 160);

    public static class Person { public long id, time; public String name, email, city, state, extra; }
    public static class Auction { public long id, seller, category, reserve, time, expires; public String item, description, extra; }
    public static class Bid { public long auction, bidder, price, time; public String channel, url; }

    static long mix(long z) {
        z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
        z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
        return z ^ (z >>> 31);
    }

    static long rand(long i, int k) { return mix(SEED + (i * 16 + k + 1) * 0x9E3779B97F4A7C15L) >>> 1; }

    static long digest(long... fields) {
        long h = 0;
        for (long f : fields) h = mix(h + f + 1);
        return h;
    }

    static long mark(String s) { return s.length() * 256L + s.charAt(s.length() - 1); }

    private static String[] pool(int p, int length) {
        String[] pool = new String[65536];
        char[] text = new char[length];
        for (int n = 0; n < pool.length; n++) {
            for (int c = 0; c < length; c++) text[c] = (char) ('a' + (mix(((long) p << 40) + ((long) n << 8) + c) >>> 1) % 26);
            pool[n] = new String(text);
        }
        return pool;
    }

    private static String pick(String[] pool, long i, int k) { return pool[(int) (rand(i, k) % 65536)]; }

    static long time(long i) {
        long r = rand(i, 0);
        return BASE_TIME + i / 100 - (r % 10 == 0 ? r / 10 % 1000 : 0);
    }

    private static long price(long i, int k) {
        long r = rand(i, k), price = 1 + r % 999;
        for (long n = r / 999 % 6; n > 0; n--) price *= 10;
        return price;
    }

    private static long somePerson(long i, int k, long hotOffset) {
        long r = rand(i, k), epoch = i / 50;
        return 1000 + (r % 4 > 0 ? epoch / 100 * 100 + hotOffset : Math.max(0, epoch - 1000 + r / 4 % 1011));
    }

    static Person person(long i) {
        Person p = new Person();
        p.id = 1000 + i / 50;
        p.time = time(i);
        p.name = pick(SHORT, i, 1);
        p.email = pick(SHORT, i, 2);
        p.city = pick(SHORT, i, 3);
        p.state = STATES[(int) (rand(i, 4) % 6)];
        p.extra = pick(LONG, i, 5);
        return p;
    }

    static Auction auction(long i) {
        Auction a = new Auction();
        a.id = 1000 + i / 50 * 3 + i % 50 - 1;
        a.time = time(i);
        a.seller = somePerson(i, 1, 0);
        a.category = 10 + rand(i, 2) % 5;
        a.reserve = price(i, 3);
        a.expires = a.time + 1 + rand(i, 4) % 2000;
        a.item = pick(MEDIUM, i, 5);
        a.description = pick(LONG, i, 6);
        a.extra = pick(LONG, i, 7);
        return a;
    }

    static Bid bid(long i) {
        Bid b = new Bid();
        long r = rand(i, 1), last = i / 50 * 3 + 2;
        b.auction = 1000 + (r % 2 > 0 ? last / 100 * 100 : Math.max(0, last - 100 + r / 2 % 111));
        b.time = time(i);
        b.bidder = somePerson(i, 2, 1);
        b.price = price(i, 3);
        b.channel = pick(SHORT, i, 4);
        b.url = pick(MEDIUM, i, 5);
        return b;
    }

    /** 96 incompressible bytes that belong to an account. */
    static byte[] profile(long account) {
        java.nio.ByteBuffer out = java.nio.ByteBuffer.allocate(96);
        for (int k = 0; k < 12; k++) out.putLong(mix(account * 16 + k + 1));
        return out.array();
    }
}
