package io.epp.server.recording;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import com.google.common.util.concurrent.Uninterruptibles;
import io.epp.datastore.Clock;
import io.epp.datastore.support.Tally;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Writes ended requests to the trace, on a thread of its own. Any thread may add one, and none ever waits for the disk. */
public final class TraceRecorder implements AutoCloseable {
    static final int MAX_QUEUED_BYTES = 2 << 20;

    private static final Logger LOG = LoggerFactory.getLogger(TraceRecorder.class);
    private static final int CLOSE_SECONDS = 5;

    /** What became of a request. */
    enum Result {
        WRITTEN,
        /** Too many were waiting for the disk. */
        DROPPED,
        /** The recording had ended. */
        STOPPED
    }

    final Tally<Result> results = new Tally<>(Result.class);

    private final TraceFile file;
    private final TraceFormat format;
    private final ExecutorService writer;
    private final Semaphore queueRoom = new Semaphore(MAX_QUEUED_BYTES);
    private volatile boolean stopped;

    TraceRecorder(TraceFile file, TraceFormat format, ExecutorService writer) {
        this.file = file;
        this.format = format;
        this.writer = writer;
    }

    /** Null if there are no settings. */
    public static @Nullable TraceRecorder start(
            @Nullable TraceSettings settings, Clock clock, MetricsPage metrics, Closer closer) throws SetupException {
        if (settings == null) {
            return null;
        }
        // Unix times let the traces of several replicas be joined.
        long unixNanosAtZero = ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now()) - clock.nanos();
        var recorder = new TraceRecorder(
                open(settings),
                new TraceFormat(settings.key(), unixNanosAtZero),
                Executors.newSingleThreadExecutor(new ThreadFactoryBuilder()
                        .setNameFormat("epp-trace")
                        .setDaemon(true)
                        .build()));
        metrics.counter(
                "epp_recorded_requests_total",
                "Requests for the recorded trace: written, or why not",
                "result",
                Result.class,
                recorder.results::of);
        LOG.info("recording a trace to {}, up to {} bytes", settings.file(), settings.maxBytes());
        return closer.own(recorder);
    }

    private static TraceFile open(TraceSettings settings) throws SetupException {
        try {
            return TraceFile.open(settings.file(), settings.maxBytes());
        } catch (IOException e) {
            String cause = e instanceof NoSuchFileException
                    ? "its folder does not exist"
                    : e instanceof AccessDeniedException ? "permission denied" : e.getMessage();
            throw SetupException.usage("--record-trace: cannot write " + settings.file() + ": " + cause);
        }
    }

    void add(EndedRequest request) {
        int bytes = (int) Math.min(request.heapBytes(), Integer.MAX_VALUE);
        if (stopped || !queueRoom.tryAcquire(bytes)) {
            results.add(stopped ? Result.STOPPED : Result.DROPPED);
            return;
        }
        try {
            writer.execute(() -> {
                queueRoom.release(bytes);
                stopped = stopped || !write(request);
                results.add(stopped ? Result.STOPPED : Result.WRITTEN);
            });
        } catch (RejectedExecutionException closed) {
            results.add(Result.STOPPED);
        }
    }

    /** After one line that is not written none is, since a trace with holes would understate the load. */
    private boolean write(EndedRequest request) {
        try {
            if (file.append(format.lineOf(request))) {
                return true;
            }
            LOG.warn("the trace has reached --record-trace-max-size, so recording has stopped");
        } catch (IOException e) {
            LOG.warn("the trace cannot be written, so recording has stopped: {}", e.toString());
        }
        return false;
    }

    /** Writes what is queued, unless the disk takes too long. */
    @Override
    public void close() throws IOException {
        writer.shutdown();
        if (!Uninterruptibles.awaitTerminationUninterruptibly(writer, CLOSE_SECONDS, TimeUnit.SECONDS)) {
            LOG.warn(
                    "the trace's disk is too slow, so its last {} requests are lost",
                    writer.shutdownNow().size());
            // The interrupt closes the file, and closing it here could wait for the disk.
            return;
        }
        file.close();
        if (results.of(Result.DROPPED) > 0) {
            LOG.warn(
                    "the trace lacks {} requests, which came faster than they could be written",
                    results.of(Result.DROPPED));
        }
    }
}
