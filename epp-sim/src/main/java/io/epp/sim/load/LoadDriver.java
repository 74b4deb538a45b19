package io.epp.sim.load;

import io.epp.datastore.Clock;
import io.epp.sim.workload.RequestBody;
import io.epp.sim.workload.WorkloadRequest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Plays a workload in an open loop: each request leaves at its time, however many are still unanswered. */
public final class LoadDriver {
    private static final long PROGRESS_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /**
     * How to play.
     *
     * @param speed divides the arrival times; the engines should run at the same speed
     * @param sendFor in real time; requests due later are left out
     * @param drainFor how long to wait for answers after the last request, in real time
     */
    public record Settings(String model, double speed, Duration sendFor, Duration drainFor) {
        public Settings {
            if (!Double.isFinite(speed) || speed <= 0) {
                throw new IllegalArgumentException("speed must be above 0, got " + speed);
            }
        }
    }

    /** Counts of requests; the failed are among the finished. */
    public record Progress(int total, int sent, int finished, int failed) {
        @Override
        public String toString() {
            return finished + " of " + total + " answered, " + failed + " failed";
        }
    }

    private final Consumer<Progress> onProgress;
    private final int total;
    private final long start = Clock.SYSTEM.nanos();
    private final List<CompletableFuture<RequestResult>> sent = new ArrayList<>();
    private final LinkedBlockingQueue<RequestResult> uncounted = new LinkedBlockingQueue<>();
    private int finished;
    private int failed;
    private long nextProgress;

    private LoadDriver(int total, Consumer<Progress> onProgress) {
        this.total = total;
        this.onProgress = onProgress;
    }

    /**
     * Blocks until every answer is in or the time is up. Progress is reported on the calling thread, four times a
     * second and at the end.
     *
     * @param workload in order of arrival
     * @return one result for each request sent, in the same order
     */
    public static List<RequestResult> play(
            List<WorkloadRequest> workload, Sender sender, Settings settings, Consumer<Progress> onProgress)
            throws InterruptedException {
        List<WorkloadRequest> due = workload.stream()
                .takeWhile(request ->
                        dueNanos(request, settings) <= settings.sendFor().toNanos())
                .toList();
        var driver = new LoadDriver(due.size(), onProgress);
        for (WorkloadRequest request : due) {
            byte[] body = RequestBody.render(request, settings.model());
            driver.countAnswersUntil(dueNanos(request, settings));
            driver.track(sender.send(request.api().path(), body));
        }
        driver.countAnswersUntil(driver.elapsed() + settings.drainFor().toNanos());
        return driver.results();
    }

    private static long dueNanos(WorkloadRequest request, Settings settings) {
        return (long) ((double) request.arrivalNanos() / settings.speed());
    }

    private long elapsed() {
        return Clock.SYSTEM.nanos() - start;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // An answer never completes exceptionally.
    private void track(CompletableFuture<RequestResult> answer) {
        sent.add(answer);
        answer.thenAccept(uncounted::add);
    }

    private void countAnswersUntil(long deadline) throws InterruptedException {
        long now = elapsed();
        do {
            if (now >= nextProgress) {
                onProgress.accept(new Progress(total, sent.size(), finished, failed));
                nextProgress = now + PROGRESS_NANOS;
            }
            RequestResult result = uncounted.poll(Math.min(deadline, nextProgress) - now, TimeUnit.NANOSECONDS);
            if (result != null) {
                finished++;
                failed += result.succeeded() ? 0 : 1;
            }
            now = elapsed();
        } while (now < deadline && finished < total);
    }

    private List<RequestResult> results() {
        var late = RequestResult.failed(null, 0, "no whole answer within the time limit");
        List<RequestResult> results =
                sent.stream().map(answer -> answer.getNow(late)).toList();
        int failures =
                (int) results.stream().filter(result -> !result.succeeded()).count();
        onProgress.accept(new Progress(total, total, total, failures));
        return results;
    }
}
