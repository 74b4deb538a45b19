package io.epp.server.request;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.epp.server.memory.MemoryShares;
import io.epp.server.memory.RequestMemory;
import io.epp.testing.ManualClock;
import io.netty.channel.embedded.EmbeddedChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class HeldBodyTest {
    private static final int LARGE = MemoryShares.LARGE_BODY + 1000;

    @AutoClose
    private final BodyLimits limits = new BodyLimits(BodyLimits.Settings.DEFAULTS, new ManualClock());

    private final HeldBody body = new HeldBody(limits);
    private final EmbeddedChannel loop = new EmbeddedChannel();

    private long held() {
        return limits.memory().used(RequestMemory.Part.BODIES);
    }

    private void append(int bytes) throws Rejection {
        body.append(ByteString.copyFrom(new byte[bytes]));
    }

    @Test
    void smallBodyIsWorkedOnAtOnceAndInOneArray() throws Rejection {
        append(100);
        append(5000);

        assertThat(body.work(() -> body.bytes().length, null)).isCompletedWithValue(5100);
        assertThat(body.bytes()).isSameAs(body.bytes());
        assertThat(held()).isEqualTo(5100);
    }

    @Test
    void largeBodyLeavesTheLoopAndCountsUntilItsWorkIsOver() throws Exception {
        append(LARGE);
        var started = new CompletableFuture<Thread>();
        var mayEnd = new CompletableFuture<Integer>();
        var backOnLoop = new LinkedBlockingQueue<Runnable>();

        var result = body.work(() -> started.complete(Thread.currentThread()) ? mayEnd.join() : 0, backOnLoop::add);
        assertThat(started.join()).isNotSameAs(Thread.currentThread());
        body.release();
        assertThat(held()).isEqualTo(LARGE + 1000);

        mayEnd.complete(1);
        backOnLoop.take().run();
        assertThat(result).isCompletedExceptionally();
        assertThat(held()).isZero();
    }

    @Test
    void uploadKeepsItsPlaceWhileItGrowsButNotByATrickle() throws Rejection {
        List<Rejection> stalls = new ArrayList<>();
        loop.freezeTime();
        for (int bytes : List.of(64_000, 1000, 1100)) {
            append(bytes);
            body.awaitRest(loop.eventLoop(), stalls::add);
            loop.advanceTimeBy(bytes == 64_000 ? 0 : 10, TimeUnit.SECONDS);
            loop.runPendingTasks();
        }
        assertThat(stalls).isEmpty();

        append(10);
        loop.advanceTimeBy(10, TimeUnit.SECONDS);
        loop.runPendingTasks();
        assertThat(stalls).singleElement().extracting(Rejection::status).isEqualTo(408);
    }
}
