package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.support.ByteQuota;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Holds one rank to a single rule: all that was applied since the last {@code forget} is an unbroken run of batches from
 * one run of the engine. A missed store only costs a hit, but a missed removal would draw requests for good.
 */
final class Sequencer implements Replays.Listener {
    /** How long a rank that can prove its continuity keeps its blocks without a connection. */
    static final Duration GRACE = Duration.ofSeconds(5);

    /** Live messages wait for a replay. Past these sizes, or the pool's quota, the oldest go, since a replay can fetch them too. */
    private static final int HELD_BYTES_WHILE_RUNNING = 4 << 20;

    private static final int HELD_BYTES_WHILE_WAITING = 64 << 10;

    private static final long ANY = -1;
    private static final String FORGOTTEN = "; its blocks are forgotten";

    interface Output {
        void onHeard(Message message);

        /** False if the batch could not be applied in full. */
        boolean apply(Message message);

        void joinedLate();

        void forget();

        void report(Fault fault, String cause);
    }

    private final Output output;
    private final SubscriberStats stats;
    private final Replays replays;
    private final ByteQuota heldQuota;
    private final @Nullable Address replayAddress;
    private final Deque<Message> held = new ArrayDeque<>();
    private long heldBytes;

    private long next = ANY;
    private long lastDigest;
    private long lastLive = ANY;
    /** Whether the sink holds anything of this rank. */
    private boolean credited;
    /** Whether the last connection, or this one, brought a batch. */
    private boolean heard;
    /** Whether what was applied came over an earlier connection, perhaps from an earlier run. */
    private boolean unproven;

    private long unprovenSince;

    private Replays.@Nullable Request replay;
    private boolean replayIsForGap;
    private boolean replayAdvanced;
    private boolean replayFailed;

    Sequencer(
            Output output,
            SubscriberStats stats,
            Replays replays,
            ByteQuota heldQuota,
            @Nullable Address replayAddress) {
        this.output = output;
        this.stats = stats;
        this.replays = replays;
        this.heldQuota = heldQuota;
        this.replayAddress = replayAddress;
    }

    void onConnected() {
        lastLive = ANY;
        if (unproven) {
            // The same run still has the last batch that was applied, byte for byte.
            ask(next - 1, false);
            return;
        }
        if (heard) {
            stats.count(EventCounter.RESTARTS);
            heard = false;
        }
        askForAll();
    }

    void onDisconnected(long now) {
        stop();
        if (replayAddress == null || !credited) {
            startOver();
        } else if (!unproven) {
            unproven = true;
            unprovenSince = now;
        }
    }

    void onStillDisconnected(long now) {
        if (unproven && now - unprovenSince >= GRACE.toNanos()) {
            startOver();
        }
    }

    void stop() {
        cancelReplay();
        held.clear();
        heldQuota.giveBack(heldBytes);
        heldBytes = 0;
    }

    /** Forgets the rank's blocks and takes whichever batch comes next. */
    void startOver() {
        forget();
        next = ANY;
    }

    void onLive(Message message) {
        output.onHeard(message);
        if (message.sequence() <= lastLive) {
            stop();
            onRestart("batch " + message.sequence() + " follows batch " + lastLive + ", so the engine has restarted");
        }
        lastLive = message.sequence();
        offer(message);
    }

    private void offer(Message message) {
        if (replay == null && next != ANY && message.sequence() > next) {
            onGap(message.sequence());
        }
        if (replay != null) {
            hold(message, replay.isRunning() ? HELD_BYTES_WHILE_RUNNING : HELD_BYTES_WHILE_WAITING);
        } else if (message.sequence() >= next) {
            apply(message);
        }
    }

    private void onGap(long resumesAt) {
        // Before the first batch nothing can be missed: some publishers count from 1.
        if (heard) {
            stats.count(EventCounter.GAPS);
        }
        if (replayAddress != null) {
            ask(next, true);
        } else {
            output.report(Fault.GAP, missed(resumesAt) + ", and there is no replay port" + FORGOTTEN);
            startOver();
        }
    }

    private void onRestart(String cause) {
        stats.count(EventCounter.RESTARTS);
        output.report(Fault.RESTART, cause + FORGOTTEN);
        heard = false;
        startOver();
        askForAll();
    }

    @Override
    public void onReplayed(Message message) {
        output.onHeard(message);
        if (unproven) {
            prove(message.sequence() == next - 1 && message.digest() == lastDigest);
        } else if (message.sequence() == next) {
            replayAdvanced = true;
            apply(message);
        } else if (replayAdvanced) {
            // An engine drops replies that are not read soon enough.
            ask(next, true, Replays.RESUME_TIMEOUT);
        } else {
            if (credited) {
                fail(missed(message.sequence()) + ", and have left the engine's buffer");
            }
            replayAdvanced = true;
            apply(message);
        }
    }

    @Override
    public void onReplayEnded(@Nullable String failure) {
        replay = null;
        if (failure == null && unproven) {
            prove(false);
        } else if (failure != null && replayAdvanced) {
            ask(next, false, Replays.RESUME_TIMEOUT);
        } else if (failure != null) {
            fail(failure);
        } else if (replayIsForGap && !replayAdvanced) {
            fail("the engine does not have batch " + next);
        } else if (!replayFailed) {
            stats.count(EventCounter.REPLAYS_OK);
        }
        if (replay == null) {
            List<Message> released = List.copyOf(held);
            stop();
            released.forEach(this::offer);
        }
        if (replay == null && next != ANY && lastLive >= next) {
            // The newest live batches were not held, and an idle engine would send no other to show that.
            ask(next, true);
        }
    }

    private void prove(boolean continues) {
        if (continues) {
            unproven = false;
        } else {
            onRestart("after a new connection the engine does not have the last batch that it sent");
        }
    }

    private void fail(String cause) {
        replayFailed = true;
        stats.count(EventCounter.REPLAYS_FAILED);
        output.report(Fault.REPLAY, "replay from " + replayAddress + " failed: " + cause + (credited ? FORGOTTEN : ""));
        startOver();
    }

    private void askForAll() {
        if (replayAddress != null) {
            next = 0;
            ask(0, false);
        }
    }

    private void ask(long from, boolean forGap) {
        ask(from, forGap, Replays.TIMEOUT);
    }

    private void ask(long from, boolean forGap, Duration timeout) {
        cancelReplay();
        if (replayAddress != null) {
            replay = replays.ask(replayAddress, from, timeout, this);
            replayIsForGap = forGap;
            replayAdvanced = false;
            replayFailed = false;
        }
    }

    private void cancelReplay() {
        if (replay != null) {
            replay.cancel();
            replay = null;
        }
    }

    private void hold(Message message, int limit) {
        while (!held.isEmpty() && heldBytes + message.bytes() > limit) {
            dropOldestHeld();
        }
        while (!heldQuota.tryTake(message.bytes())) {
            if (held.isEmpty()) {
                onDeferred();
                return;
            }
            dropOldestHeld();
        }
        held.add(message);
        heldBytes += message.bytes();
    }

    private void dropOldestHeld() {
        long bytes = held.remove().bytes();
        heldBytes -= bytes;
        heldQuota.giveBack(bytes);
        onDeferred();
    }

    private void onDeferred() {
        stats.count(EventCounter.DEFERRED_MESSAGES);
        stats.logOnce(
                "the pool",
                Fault.DEFERRED,
                "live batches have no room to wait for a replay, so they are fetched again after it");
    }

    private void apply(Message message) {
        next = message.sequence() + 1;
        lastDigest = message.digest();
        heard = true;
        // Some publishers count from 1.
        boolean isLate = !credited && message.sequence() > 1;
        credited = true;
        if (!output.apply(message)) {
            forget();
        } else if (isLate) {
            output.joinedLate();
        }
    }

    private void forget() {
        if (credited) {
            output.forget();
        }
        credited = false;
        unproven = false;
    }

    private String missed(long resumesAt) {
        return "batches " + next + " to " + (resumesAt - 1) + " were missed";
    }
}
