package io.epp.bench.process;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.ManagedChannel;
import io.netty.channel.EventLoopGroup;
import io.netty.util.concurrent.Future;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Traffic that runs until closed. All its state belongs to one event loop. */
final class Load implements Call.Observer, AutoCloseable {
    private static final long TICK_NANOS = 1_000_000;
    static final Duration TOKEN_GAP = Duration.ofMillis(10);

    /** What has happened since the last reading. The latencies are in nanoseconds, sorted. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    record Reading(long started, long ended, long relayed, long[] latencies) {
        double latencyMillis(double quantile) {
            return latencies.length == 0
                    ? Double.NaN
                    : (double) latencies[(int) Math.ceil(quantile * latencies.length) - 1] / 1e6;
        }
    }

    private final ManagedChannel channel;
    private final EventLoopGroup loop;
    private final Supplier<Script> scripts;
    private final boolean paced;
    private final Set<Call> open = new HashSet<>();
    private final Queue<Call> awaitingToken = new PriorityQueue<>(Comparator.comparingLong(call -> call.nextChunkAt));
    private final SplittableRandom phases = new SplittableRandom(1);
    private final List<Future<?>> timers = new ArrayList<>();
    private LongStream.Builder latencies = LongStream.builder();
    private long started;
    private long ended;
    private long relayed;
    private long nextArrival;
    private @Nullable String failure;

    private Load(ManagedChannel channel, EventLoopGroup loop, Supplier<Script> scripts, boolean paced) {
        this.channel = channel;
        this.loop = loop;
        this.scripts = scripts;
        this.paced = paced;
    }

    /** Requests and tokens come on time, whatever the picker does, and latency counts from when a request was due. */
    static Load atRate(ManagedChannel channel, EventLoopGroup loop, Supplier<Script> scripts, double perSecond) {
        var load = new Load(channel, loop, scripts, true);
        long gap = (long) (1e9 / perSecond);
        loop.execute(() -> {
            load.nextArrival = System.nanoTime();
            load.timers.add(loop.scheduleAtFixedRate(
                    () -> {
                        load.begin(load.nextArrival);
                        load.nextArrival += gap;
                    },
                    0,
                    gap,
                    NANOSECONDS));
            load.timers.add(loop.scheduleAtFixedRate(load::sendDueTokens, 0, TICK_NANOS, NANOSECONDS));
        });
        return load;
    }

    /** Keeps that many streams open, each sending a chunk as soon as the last is back. */
    static Load flatOut(ManagedChannel channel, EventLoopGroup loop, Supplier<Script> scripts, int streams) {
        var load = new Load(channel, loop, scripts, false);
        loop.execute(() -> IntStream.range(0, streams).forEach(stream -> load.begin(System.nanoTime())));
        return load;
    }

    /** Throws if any request has failed. */
    Reading read() {
        return loop.submit(() -> {
                    if (failure != null) {
                        throw new IllegalStateException(failure);
                    }
                    var reading = new Reading(
                            started, ended, relayed, latencies.build().sorted().toArray());
                    started = 0;
                    ended = 0;
                    relayed = 0;
                    latencies = LongStream.builder();
                    return reading;
                })
                .syncUninterruptibly()
                .getNow();
    }

    private void begin(long dueAt) {
        var call = new Call(channel, dueAt, this);
        open.add(call);
        started++;
        call.start(scripts.get());
    }

    private void sendDueTokens() {
        long now = System.nanoTime();
        while (!awaitingToken.isEmpty() && awaitingToken.element().nextChunkAt - now <= 0) {
            Call call = awaitingToken.remove();
            if (call.sendChunk()) {
                call.nextChunkAt += TOKEN_GAP.toNanos();
                awaitingToken.add(call);
            }
        }
    }

    @Override
    public void onForwarded(Call call) {
        long now = System.nanoTime();
        latencies.add(now - call.dueAt);
        if (paced) {
            // Streams in step with each other would share far more writes than a gateway's do.
            call.nextChunkAt = now + phases.nextLong(TOKEN_GAP.toNanos());
            awaitingToken.add(call);
        }
    }

    @Override
    public void onRelayed(Call call) {
        relayed++;
        if (!paced) {
            var unused = call.sendChunk();
        }
    }

    @Override
    public void onEnded(Call call) {
        open.remove(call);
        ended++;
        if (!paced) {
            begin(System.nanoTime());
        }
    }

    @Override
    public void onFailed(String cause) {
        failure = failure == null ? cause : failure;
    }

    @Override
    public void close() {
        loop.submit(() -> {
                    timers.forEach(timer -> timer.cancel(false));
                    open.forEach(Call::cancel);
                })
                .syncUninterruptibly();
    }
}
