import java.lang.management.ManagementFactory;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.connector.sink2.*;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.traces.Span;
import org.apache.flink.traces.reporter.*;

/** Runs one workload in an embedded Flink and prints its spans and its result as JSON lines. */
public final class Twin {
    static final AtomicLong firstEvent = new AtomicLong(), lastRow = new AtomicLong(), cpuAtStart = new AtomicLong();
    static final LongAdder rows = new LongAdder(), sum = new LongAdder();
    static final ObjectMapper JSON = new ObjectMapper();
    static final AtomicLong received = new AtomicLong();
    static final int SPLITS = 2, PROGRESS_ROWS = 1024;
    static volatile long milestone;

    public static void main(String[] args) throws Exception {
        if (args[0].equals("--version")) {
            System.out.println(EnvironmentInformation.getVersion());
            return;
        }
        Map<String, String> flags = new HashMap<>();
        Configuration conf = new Configuration();
        for (int i = 1; i < args.length; i += 2) flags.put(args[i], args[i + 1]);
        long events = Long.parseLong(flags.getOrDefault("--events", "10000000"));
        long keys = Long.parseLong(flags.getOrDefault("--keys", "10000000"));
        int parallelism = Integer.parseInt(flags.getOrDefault("--parallelism", "2"));
        String backend = flags.getOrDefault("--backend", "rocksdb"), dir = Path.of(flags.get("--dir")).toAbsolutePath().toString();
        milestone = Long.parseLong(flags.getOrDefault("--milestone", "0"));
        Files.createDirectories(Path.of(dir, "local"));
        Map<String, String> options = new LinkedHashMap<>(Map.of(
            "state.backend.type", backend,
            "state.backend.rocksdb.use-bloom-filter", "true",
            "taskmanager.memory.managed.size", flags.getOrDefault("--memory", "512") + "m",
            "io.tmp.dirs", dir + "/local",
            "pipeline.object-reuse", "true",
            "pipeline.generic-types", "false",
            "pipeline.max-parallelism", "128",
            "restart-strategy.type", "none",
            "rest.bind-address", "127.0.0.1",
            "rest.bind-port", "0"));
        options.putAll(Map.of(
            "execution.checkpointing.interval", flags.getOrDefault("--interval", "5s"),
            "execution.checkpointing.incremental", "true",
            "execution.checkpointing.unaligned.enabled", flags.getOrDefault("--unaligned", "false"),
            "execution.checkpointing.dir", "file://" + dir + "/checkpoints",
            "execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION",
            "traces.reporter.json.factory.class", Spans.class.getName(),
            "state.backend.rocksdb.timer-service.factory", "HEAP",
            "state.backend.rocksdb.use-ingest-db-restore-mode", "true",
            "jobmanager.bind-host", "127.0.0.1",
            "taskmanager.bind-host", "127.0.0.1"));
        options.put("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION"); // saves CPU, which is the limit here
        if (flags.containsKey("--restore")) options.put("execution.state-recovery.path", newestCheckpoint(Path.of(flags.get("--restore"))).toUri().toString());
        flags.forEach((k, v) -> { if (k.startsWith("-D")) options.put(k.substring(2), v); });
        options.forEach(conf::setString);

        Events.bid(4); // builds the string pools before the clock starts
        var env = StreamExecutionEnvironment.createLocalEnvironment(parallelism, conf);
        DataStream<Long> rowDigests = args[0].equals("jsonl")
            ? readBids(env, Path.of(dir, "bids"), events).keyBy(b -> b.auction).process(new Workloads.RunningCount(0))
            : Workloads.build(args[0], generate(env, events), keys);
        rowDigests.sinkTo(new Digest());
        var job = env.executeAsync(args[0]);
        long limit = flags.containsKey("--stop-after") ? Math.round(1000 * Double.parseDouble(flags.get("--stop-after"))) : Long.MAX_VALUE;
        try {
            job.getJobExecutionResult().get(limit, TimeUnit.MILLISECONDS);
        } catch (TimeoutException stop) {
            job.cancel().get();
            Thread.sleep(2000);
            System.exit(0);
        } catch (ExecutionException failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        double seconds = (lastRow.get() - firstEvent.get()) / 1e9;
        print(new TreeMap<>(Map.of("workload", args[0], "backend", backend, "events", events, "seed", Events.SEED, "rows", rows.sum(),
            "digest", String.format("%016x", sum.sum()), "seconds", seconds, "eventsPerSecond", Math.round(events / seconds),
            "cpuSeconds", (cpu() - cpuAtStart.get()) / 1e9, "peakRssMB", peakRss())));
        System.exit(0);
    }

    /** Returns the last completed checkpoint below a folder. */
    static Path newestCheckpoint(Path folder) throws Exception {
        try (var found = Files.find(folder, 3, (path, attributes) -> path.endsWith("_metadata"))) {
            return found.map(Path::getParent).max(Comparator.comparingLong(chk -> Long.parseLong(chk.getFileName().toString().replace("chk-", ""))))
                .orElseThrow(() -> new IllegalArgumentException("no completed checkpoint in " + folder));
        }
    }

    static void progress() {
        long now = received.addAndGet(PROGRESS_ROWS);
        if (now >= milestone && now - PROGRESS_ROWS < milestone) print(Map.of("milestone", milestone));
    }

    static void startClock() {
        if (firstEvent.get() == 0 && firstEvent.compareAndSet(0, System.nanoTime())) cpuAtStart.set(cpu());
    }

    static DataStream<Long> generate(StreamExecutionEnvironment env, long events) {
        var time = WatermarkStrategy.<Long>forBoundedOutOfOrderness(Duration.ofSeconds(1)).withTimestampAssigner((v, t) -> Events.time(index(v, events)));
        return env.fromSource(new NumberSequenceSource(0, events - 1), time, "events").uid("events").setParallelism(SPLITS)
            .map(v -> { startClock(); return index(v, events); }).setParallelism(SPLITS);
    }

    /** Writes the bids as one JSON Lines file per split, then reads them back. */
    static DataStream<Events.Bid> readBids(StreamExecutionEnvironment env, Path folder, long events) throws Exception {
        Files.createDirectories(folder);
        for (int split = 0; split < SPLITS; split++) {
            Path file = folder.resolve(split + ".jsonl");
            try (var out = Files.newBufferedWriter(file)) {
                for (long i = 0; i < events; i++)
                    if (i % 50 > 3 && i / 50 % SPLITS == split) out.append(JSON.writeValueAsString(Events.bid(i))).append('\n');
            }
            try (var written = FileChannel.open(file, StandardOpenOption.WRITE)) { written.force(true); } // or it would go to disk while the clock runs
        }
        var files = FileSource.forRecordStreamFormat(new TextLineInputFormat(), new org.apache.flink.core.fs.Path(folder.toUri())).build();
        return env.fromSource(files, WatermarkStrategy.noWatermarks(), "bids").map(line -> { startClock(); return JSON.readValue(line, Events.Bid.class); });
    }

    /** Deals blocks of 50 events to the splits in turn, so that they advance through event time together. */
    static long index(long position, long events) {
        long perSplit = events / SPLITS, j = position % perSplit;
        return (j / 50 * SPLITS + position / perSplit) * 50 + j % 50;
    }

    static long cpu() { return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime(); }

    static long peakRss() throws Exception {
        for (String line : Files.readAllLines(Path.of("/proc/self/status")))
            if (line.startsWith("VmHWM")) return Long.parseLong(line.replaceAll("\\D", "")) / 1024;
        return 0;
    }

    static void print(Object value) {
        try { System.out.println(JSON.writeValueAsString(value)); } catch (Exception e) { throw new IllegalStateException(e); }
    }

    static class Digest implements Sink<Long> {
        public SinkWriter<Long> createWriter(WriterInitContext context) {
            return new SinkWriter<>() {
                long n, total;
                public void write(Long digest, Context c) {
                    total += digest;
                    if (++n % PROGRESS_ROWS == 0) progress();
                }
                public void flush(boolean end) {
                    if (!end) return;
                    rows.add(n);
                    sum.add(total);
                    lastRow.accumulateAndGet(System.nanoTime(), Math::max);
                }
                public void close() {}
            };
        }
    }

    public static class Spans implements TraceReporterFactory, TraceReporter {
        public TraceReporter createTraceReporter(Properties p) { return this; }
        public void open(org.apache.flink.metrics.MetricConfig c) {}
        public void close() {}
        public void notifyOfAddedSpan(Span s) {
            print(new TreeMap<>(Map.of("span", s.getName(), "scope", s.getScope(), "ms", s.getEndTsMillis() - s.getStartTsMillis(), "attributes", new TreeMap<>(s.getAttributes()))));
        }
    }
}
