package io.epp.scheduling;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.Usage;
import java.time.Duration;
import java.util.PriorityQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** Sends requests through admission to a {@link TestPool}, and plays their answers on its clock. */
public final class Traffic {
    public final TestPool pool;
    public final Admission admission;

    private final PriorityQueue<Long> alarms = new PriorityQueue<>();

    /** One request, which may still be waiting for its pick. */
    public final class Call {
        public final Ticket ticket = new Ticket(10, null, null, new Ticket.Observer() {});

        private final Request request;
        private final RequestProgress progress;
        private CompletableFuture<Lease> picked;

        private Call(Request request, String tenant) {
            this.request = request;
            progress = new RequestProgress(
                    pool.scheduler, tenant.isEmpty() ? Admission.DEFAULT_TENANT : tenant, pool.clock.nanos());
            progress.onRead(request);
        }

        public boolean isWaiting() {
            return !picked.isDone();
        }

        /** Null unless it was refused. */
        public Throwable refusal() {
            return picked.handle((lease, fault) -> fault instanceof CompletionException ? fault.getCause() : fault)
                    .getNow(null);
        }

        public Lease lease() {
            assertThat(picked).isCompleted();
            return picked.join();
        }

        public int rank() {
            return pool.rankOf(lease());
        }

        /** Its first token comes now. */
        public Call begin() {
            progress.onStatus(200);
            progress.onOutput(pool.clock.nanos(), 1);
            if (request.streaming()) {
                lease().onFirstChunk();
            }
            return this;
        }

        /** That many more events come now. */
        public Call stream(int events) {
            progress.onOutput(pool.clock.nanos(), events);
            return this;
        }

        /** The gateway shows no more of the answer. */
        public Call hideRest() {
            progress.onUnseen(0, 0);
            return this;
        }

        /** With 0 tokens, the answer has no usage. */
        public Latency end(int outputTokens) {
            Usage usage = outputTokens == 0 ? null : new Usage(request.prompt().tokens(), outputTokens, 0);
            Latency measured = progress.measured(progress.finish(Ending.COMPLETED, usage, null, pool.clock.nanos()));
            pass(0);
            return measured;
        }
    }

    public Traffic(TestPool pool) {
        this.pool = pool;
        admission = new Admission(
                pool.scheduler, pool.datastore, pool.clock, delay -> alarms.add(pool.clock.nanos() + delay), 1_000_000);
    }

    public Call send(Request request) {
        return send(request, "");
    }

    public Call send(Request request, String tenant) {
        var call = new Call(request, tenant);
        call.picked = admission.submit(call.ticket, request, tenant).thenApply(lease -> {
            call.progress.onTenant(call.ticket.tenant());
            call.progress.onPicked(lease);
            return lease;
        });
        return call;
    }

    /** It passes no gate. */
    public Call sendTo(int rank, Request request) throws NoEndpointException {
        var call = new Call(request, "");
        call.picked = CompletableFuture.completedFuture(pool.startOn(rank, request));
        call.progress.onPicked(call.lease());
        return call;
    }

    /** Lets that many seconds go by, and rings admission's alarms on the way. */
    public void pass(double seconds) {
        long end = pool.clock.nanos() + Math.round(seconds * 1e9);
        while (!alarms.isEmpty() && alarms.peek() <= end) {
            pool.clock.advance(Duration.ofNanos(Math.max(0, alarms.remove() - pool.clock.nanos())));
            admission.dispatch();
        }
        pool.clock.advance(Duration.ofNanos(end - pool.clock.nanos()));
    }
}
