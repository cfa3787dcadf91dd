import java.time.Duration;
import org.apache.flink.api.common.functions.*;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.*;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.*;
import org.apache.flink.streaming.api.windowing.assigners.*;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The workloads of package benchmarks on Flink's DataStream API. Each maps event indexes to row digests. */
public final class Workloads {
    static final Duration TEN = Duration.ofSeconds(10), TWO = Duration.ofSeconds(2);

    public static class Row { public long end, key, value; }
    public static class Account { public long count; public byte[] profile; }

    static DataStream<Long> build(String name, DataStream<Long> in, long keys) {
        switch (name) {
            case "q1": return bids(in).map(b -> Events.digest(b.auction, b.bidder, b.price * 908 / 1000, b.time));
            case "q3": return q3(in);
            case "q5": return best(bids(in).map(b -> b.auction).keyBy(k -> k).window(SlidingEventTimeWindows.of(TEN, TWO)).aggregate(new Count(), new ToRow()), TWO);
            case "q7": return q7(in);
            case "q8": return q8(in);
            case "q9": return auctions(in).keyBy(a -> a.id).connect(offers(in).keyBy(b -> b.f0)).process(new WinningBid());
            case "q11": return bids(in).map(b -> b.bidder).keyBy(k -> k).window(EventTimeSessionWindows.withGap(TEN)).aggregate(new Count(), new SessionRow());
            case "q18": return bids(in).keyBy(b -> b.bidder << 32 | b.auction).process(new LastBid());
            case "q20": return auctions(in).filter(a -> a.category == 10).keyBy(a -> a.id).connect(bids(in).keyBy(b -> b.auction)).process(new ExpandBid());
            case "accounts": return in.map(i -> Events.rand(i, 1) % keys).keyBy(k -> k).process(new Accounts()).uid("accounts");
            case "backpressure": return bids(in).keyBy(b -> b.auction).process(new RunningCount(1));
            default: throw new IllegalArgumentException("no workload " + name);
        }
    }

    static DataStream<Events.Bid> bids(DataStream<Long> in) { return in.filter(i -> i % 50 > 3).map(Events::bid); }
    static DataStream<Events.Auction> auctions(DataStream<Long> in) { return in.filter(i -> i % 50 > 0 && i % 50 <= 3).map(Events::auction); }
    static DataStream<Events.Person> persons(DataStream<Long> in) { return in.filter(i -> i % 50 == 0).map(Events::person); }

    /** Bids cut down to auction, price and time. */
    static DataStream<Tuple3<Long, Long, Long>> offers(DataStream<Long> in) {
        return bids(in).map(b -> Tuple3.of(b.auction, b.price, b.time), Types.TUPLE(Types.LONG, Types.LONG, Types.LONG));
    }

    static Row row(long end, long key, long value) { Row r = new Row(); r.end = end; r.key = key; r.value = value; return r; }

    /** Per window, the row with the greatest value; the smallest key wins a tie. */
    static DataStream<Long> best(DataStream<Row> rows, Duration period) {
        return rows.keyBy(r -> r.end).window(TumblingEventTimeWindows.of(period))
            .reduce((a, b) -> { Row r = b.value > a.value || b.value == a.value && b.key < a.key ? b : a; return row(r.end, r.key, r.value); })
            .map(r -> Events.digest(r.end, r.key, r.value));
    }

    static DataStream<Long> q3(DataStream<Long> in) {
        return persons(in).filter(p -> p.state.equals("OR") || p.state.equals("ID") || p.state.equals("CA")).keyBy(p -> p.id)
            .connect(auctions(in).filter(a -> a.category == 10).keyBy(a -> a.seller))
            .process(new Join<Events.Person, Events.Auction>(Events.Person.class, Events.Auction.class) {
                long digest(Events.Person p, Events.Auction a) { return Events.digest(p.id, a.id, Events.mark(p.name), Events.mark(p.city)); }
            }, Types.LONG);
    }

    static DataStream<Long> q7(DataStream<Long> in) {
        return best(offers(in).keyBy(b -> b.f0).window(TumblingEventTimeWindows.of(TEN)).aggregate(new MaxPrice(), new ToRow()), TEN);
    }

    static DataStream<Long> q8(DataStream<Long> in) {
        DataStream<Tuple2<Long, String>> names = persons(in).map(p -> Tuple2.of(p.id, p.name), Types.TUPLE(Types.LONG, Types.STRING));
        return names.coGroup(auctions(in).map(a -> a.seller)).where(p -> p.f0).equalTo(k -> k).window(TumblingEventTimeWindows.of(TEN))
            .apply((Iterable<Tuple2<Long, String>> ps, Iterable<Long> sales, Collector<Long> out) -> {
                long n = 0;
                for (Long sale : sales) n++;
                if (n > 0) for (Tuple2<Long, String> p : ps) out.collect(Events.digest(p.f0, Events.mark(p.f1), n));
            }, Types.LONG);
    }

    static class Count implements AggregateFunction<Long, Long, Long> {
        public Long createAccumulator() { return 0L; }
        public Long add(Long key, Long n) { return n + 1; }
        public Long getResult(Long n) { return n; }
        public Long merge(Long a, Long b) { return a + b; }
    }

    static class MaxPrice implements AggregateFunction<Tuple3<Long, Long, Long>, Long, Long> {
        public Long createAccumulator() { return 0L; }
        public Long add(Tuple3<Long, Long, Long> offer, Long n) { return Math.max(n, offer.f1); }
        public Long getResult(Long n) { return n; }
        public Long merge(Long a, Long b) { return Math.max(a, b); }
    }

    static class ToRow implements WindowFunction<Long, Row, Long, TimeWindow> {
        public void apply(Long key, TimeWindow w, Iterable<Long> v, Collector<Row> out) { out.collect(row(w.getEnd(), key, v.iterator().next())); }
    }

    static class SessionRow implements WindowFunction<Long, Long, Long, TimeWindow> {
        public void apply(Long key, TimeWindow w, Iterable<Long> v, Collector<Long> out) { out.collect(Events.digest(key, w.getStart(), w.getEnd(), v.iterator().next())); }
    }

    /** An unbounded one-to-many join: the many side waits in a list until its one arrives. */
    abstract static class Join<A, B> extends KeyedCoProcessFunction<Long, A, B, Long> {
        final Class<A> oneType;
        final Class<B> manyType;
        transient ValueState<A> one;
        transient ListState<B> waiting;

        Join(Class<A> a, Class<B> b) { oneType = a; manyType = b; }
        abstract long digest(A a, B b);

        public void open(OpenContext c) {
            one = getRuntimeContext().getState(new ValueStateDescriptor<>("one", oneType));
            waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", manyType));
        }
        public void processElement1(A a, Context c, Collector<Long> out) throws Exception {
            one.update(a);
            for (B b : waiting.get()) out.collect(digest(a, b));
            waiting.clear();
        }
        public void processElement2(B b, Context c, Collector<Long> out) throws Exception {
            A a = one.value();
            if (a == null) waiting.add(b); else out.collect(digest(a, b));
        }
    }

    static class ExpandBid extends Join<Events.Auction, Events.Bid> {
        ExpandBid() { super(Events.Auction.class, Events.Bid.class); }
        long digest(Events.Auction a, Events.Bid b) { return Events.digest(a.id, b.bidder, b.price, Events.mark(a.description), Events.mark(b.url)); }
    }

    static class WinningBid extends KeyedCoProcessFunction<Long, Events.Auction, Tuple3<Long, Long, Long>, Long> {
        transient ValueState<Events.Auction> auction;
        transient ListState<Tuple3<Long, Long, Long>> bids;

        public void open(OpenContext c) {
            auction = getRuntimeContext().getState(new ValueStateDescriptor<>("auction", Events.Auction.class));
            bids = getRuntimeContext().getListState(new ListStateDescriptor<>("bids", Types.<Tuple3<Long, Long, Long>>TUPLE(Types.LONG, Types.LONG, Types.LONG)));
        }
        public void processElement1(Events.Auction a, Context c, Collector<Long> out) throws Exception {
            auction.update(a);
            c.timerService().registerEventTimeTimer(a.expires);
        }
        public void processElement2(Tuple3<Long, Long, Long> b, Context c, Collector<Long> out) throws Exception { bids.add(b); }
        public void onTimer(long time, OnTimerContext c, Collector<Long> out) throws Exception {
            Events.Auction a = auction.value();
            long price = 0, valid = 0;
            for (Tuple3<Long, Long, Long> b : bids.get()) if (b.f2 >= a.time && b.f2 <= a.expires) { price = Math.max(price, b.f1); valid++; }
            if (valid > 0) out.collect(Events.digest(a.id, price, valid, Events.mark(a.item)));
            auction.clear();
            bids.clear();
        }
    }

    static class LastBid extends KeyedProcessFunction<Long, Events.Bid, Long> {
        transient ValueState<Events.Bid> last;

        public void open(OpenContext c) { last = getRuntimeContext().getState(new ValueStateDescriptor<>("last", Events.Bid.class)); }
        public void processElement(Events.Bid b, Context c, Collector<Long> out) throws Exception {
            Events.Bid old = last.value();
            if (old == null) out.collect(Events.digest(b.bidder, b.auction));
            if (old == null || b.time >= old.time) last.update(b);
        }
    }

    static class Accounts extends KeyedProcessFunction<Long, Long, Long> {
        transient ValueState<Account> state;

        public void open(OpenContext c) { state = getRuntimeContext().getState(new ValueStateDescriptor<>("account", Account.class)); }
        public void processElement(Long key, Context c, Collector<Long> out) throws Exception {
            Account a = state.value();
            if (a == null) { a = new Account(); a.profile = Events.profile(key); }
            a.count++;
            state.update(a);
            out.collect(Events.digest(key, a.count, a.profile[(int) (a.count % 96)] & 0xFF));
        }
    }

    static class RunningCount extends KeyedProcessFunction<Long, Events.Bid, Long> {
        final int sleepMillis;
        transient ValueState<Long> count;

        RunningCount(int sleepMillis) { this.sleepMillis = sleepMillis; }

        public void open(OpenContext c) { count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Long.class)); }
        public void processElement(Events.Bid b, Context c, Collector<Long> out) throws Exception {
            Long old = count.value();
            long n = old == null ? 1 : old + 1;
            count.update(n);
            if (sleepMillis > 0) Thread.sleep(sleepMillis);
            out.collect(Events.digest(b.auction, n));
        }
    }
}
