package io.epp.server.request;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.server.body.Pieces;
import io.epp.server.memory.MemoryShares;
import io.epp.server.memory.RequestMemory;
import java.io.IOException;
import java.io.InputStream;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.zip.GZIPInputStream;
import java.util.zip.InflaterInputStream;
import org.jspecify.annotations.Nullable;

/** A request body, counted against the memory budget by the bytes that have arrived. For one thread, and for its {@link #work}. */
public final class HeldBody {
    /** An upload must grow by this share of itself in each timeout, so that a trickle cannot keep a large place. */
    private static final int LEAST_GROWTH_DIVISOR = 64;

    private static final int PIECE_BYTES = 64 << 10;

    /** Work on the body, which may refuse the request. */
    public interface Task<T> {
        T run() throws Rejection;
    }

    private final BodyLimits limits;
    private final RequestMemory.Hold hold;
    private Pieces pieces = new Pieces();
    private byte @Nullable [] array;
    private int size;
    private @Nullable Future<?> stallCheck;
    private boolean isAway;
    private volatile boolean isReleased;

    public HeldBody(BodyLimits limits) {
        this.limits = limits;
        hold = limits.memory().hold(RequestMemory.Part.BODIES);
    }

    public void append(ByteString chunk) throws Rejection {
        append(chunk, 0);
    }

    private void append(ByteString chunk, int bytesHeldBeside) throws Rejection {
        long needed = (long) size + chunk.size();
        limits.checkSize(needed);
        Rejection.ifNoRoom(hold, bytesHeldBeside + MemoryShares.costOfBody(needed));
        pieces.add(chunk);
        size = (int) needed;
    }

    /** How many bytes have arrived. */
    public int size() {
        return size;
    }

    /** More is to come. Unless {@link #onComplete} is called, the listener hears on that loop if the upload stalls. */
    public void awaitRest(ScheduledExecutorService loop, Consumer<Rejection> onStall) {
        if (stallCheck == null && !isReleased) {
            int wanted = size + Math.max(1, size / LEAST_GROWTH_DIVISOR);
            stallCheck = loop.schedule(
                    () -> checkStall(wanted, loop, onStall),
                    limits.uploadTimeout().toNanos(),
                    TimeUnit.NANOSECONDS);
        }
    }

    private void checkStall(int wanted, ScheduledExecutorService loop, Consumer<Rejection> onStall) {
        stallCheck = null;
        if (size >= wanted) {
            awaitRest(loop, onStall);
        } else {
            onStall.accept(new Rejection(
                    Rejection.Reason.UPLOAD_STALLED,
                    "the upload stalled at " + size + " bytes for "
                            + limits.uploadTimeout().toMillis() + " ms (--upload-timeout)"));
        }
    }

    /** No more will be appended. */
    public void onComplete() {
        if (stallCheck != null) {
            stallCheck.cancel(false);
            stallCheck = null;
        }
    }

    public ByteString content() {
        return pieces.toByteString();
    }

    /** The content in one array, which the caller must not change. It may copy, so call it within {@link #work}. */
    public byte[] bytes() {
        byte[] whole = array == null ? content().toByteArray() : array;
        replace(UnsafeByteOperations.unsafeWrap(whole));
        array = whole;
        return whole;
    }

    /** Takes an edited form, and lets go of the old one. */
    public void replace(ByteString edited) {
        array = null;
        pieces = new Pieces();
        pieces.add(edited);
    }

    /** Puts the inflated content in place of the compressed one. However small that is, it is done on another thread. */
    CompletableFuture<Integer> inflate(String coding, Executor loop) {
        return workAway(() -> inflate(coding), limits.workers().forBodyOf(Integer.MAX_VALUE), loop);
    }

    private int inflate(String coding) throws Rejection {
        if (!coding.equals("deflate") && !coding.endsWith("gzip")) {
            throw new Rejection(
                    Rejection.Reason.UNSUPPORTED_ENCODING,
                    "the model of a body in " + coding
                            + " cannot be read, and this pool goes by it; use gzip, deflate or no compression");
        }
        ByteString packed = content();
        replace(ByteString.EMPTY);
        size = 0;
        try (InputStream plain = coding.equals("deflate")
                ? new InflaterInputStream(packed.newInput())
                : new GZIPInputStream(packed.newInput())) {
            for (byte[] piece = plain.readNBytes(PIECE_BYTES);
                    piece.length > 0;
                    piece = plain.readNBytes(PIECE_BYTES)) {
                append(UnsafeByteOperations.unsafeWrap(piece), packed.size());
            }
        } catch (IOException e) {
            throw new Rejection(
                    Rejection.Reason.BAD_REQUEST, "the body is not valid " + coding + ": " + e.getMessage());
        }
        hold.set(MemoryShares.costOfBody(size));
        return size;
    }

    /**
     * Runs a task whose time grows with the body: at once for a small body, and else on another thread. Until the result
     * completes, which it does on the given loop, only {@link #release} may be called.
     */
    public <T> CompletableFuture<T> work(Task<T> task, Executor loop) {
        return size <= MemoryShares.LARGE_BODY
                ? Rejection.attempt(task)
                : workAway(task, limits.workers().forBodyOf(size), loop);
    }

    private <T> CompletableFuture<T> workAway(Task<T> task, Executor worker, Executor loop) {
        isAway = true;
        return CompletableFuture.completedFuture(task)
                .thenComposeAsync(this::runUnlessReleased, worker)
                .whenCompleteAsync((result, fault) -> onBack(), loop);
    }

    private <T> CompletableFuture<T> runUnlessReleased(Task<T> task) {
        return isReleased ? CompletableFuture.failedFuture(new CancellationException()) : Rejection.attempt(task);
    }

    private void onBack() {
        isAway = false;
        if (isReleased) {
            release();
            throw new CancellationException("the request ended while its body was worked on");
        }
    }

    /** A body that is being worked on counts until that is over. */
    public void release() {
        isReleased = true;
        onComplete();
        if (!isAway) {
            hold.close();
            replace(ByteString.EMPTY);
        }
    }
}
