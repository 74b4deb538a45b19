package io.epp.sim.pod;

import io.netty.channel.EventLoop;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The current fault of one port, and the requests that wait for it to end. Use it only on the port's loop. */
final class FaultSwitch {
    private final EventLoop loop;
    private final Function<Fault, CompletableFuture<Void>> apply;
    private final Map<Reply, Runnable> held = new LinkedHashMap<>();
    private Fault current = Fault.NONE;
    private @Nullable Future<?> healing;

    /** The function makes the port's ranks and its socket follow each new fault. */
    FaultSwitch(EventLoop loop, Function<Fault, CompletableFuture<Void>> apply) {
        this.loop = loop;
        this.apply = apply;
    }

    Fault current() {
        return current;
    }

    /** Replaces the fault and its duration. Without a duration, the fault lasts until the next call. */
    CompletableFuture<Void> set(Fault fault, @Nullable Duration duration) {
        if (healing != null) {
            healing.cancel(false);
        }
        healing = duration == null ? null : loop.schedule(this::heal, duration.toNanos(), TimeUnit.NANOSECONDS);
        current = fault;
        CompletableFuture<Void> applied = apply.apply(fault);
        List<Runnable> retries = List.copyOf(held.values());
        held.clear();
        if (fault != Fault.REFUSING) {
            retries.forEach(Runnable::run);
        }
        return applied;
    }

    /** Runs the task at the next change of fault, unless {@link #forget} comes first. */
    void hold(Reply reply, Runnable retry) {
        held.put(reply, retry);
    }

    void forget(Reply reply) {
        held.remove(reply);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A port that cannot listen again logs that itself.
    private void heal() {
        set(Fault.NONE, null);
    }
}
