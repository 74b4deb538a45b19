package io.epp.bench;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.log.Logging;
import io.epp.sim.workload.Text;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** A scheduler whose endpoints have fresh metrics, for the benchmarks of picks. The whole of a pick is under the scheduler's lock. */
final class PickedPool {
    private static final int SYSTEM_TOKENS = 500;

    private final Datastore datastore = new Datastore();
    private final Queue<Lease> open = new ArrayDeque<>();
    private final SplittableRandom random = new SplittableRandom(1);
    private final int cacheTokens;
    private final Scheduler scheduler;
    private int sent;

    PickedPool(String config, int cacheTokens, long indexBytes) throws InvalidDocumentException {
        Logging.configure(Logging.WARNINGS_ONLY);
        this.cacheTokens = cacheTokens;
        Policy policy = new ConfigLoader(indexBytes)
                .load(config, ConfigLoader.shippedText(config))
                .policy();
        scheduler = new Scheduler(policy, datastore, () -> 0, random, Telemetry.NONE);
    }

    void growTo(int endpoints) {
        datastore.replace(
                IntStream.range(0, endpoints)
                        .mapToObj(i ->
                                new EndpointSpec("bench", "engine-" + i, new Address("127.0.0.1", i + 1), Map.of()))
                        .toList(),
                "benchmark");
        for (Endpoint endpoint : datastore.snapshot().endpoints()) {
            datastore.report(
                    endpoint,
                    new EngineMetrics(random.nextInt(3), random.nextInt(4), random.nextDouble(), 16, cacheTokens, null),
                    0,
                    1);
        }
    }

    /** Sends prompts of that length until the index is full, so that each pick also evicts. */
    void fill(int promptTokens) throws NoEndpointException {
        int endpoints = datastore.snapshot().endpoints().size();
        long picks = Math.max(4L * endpoints, (long) (1.2 * endpoints * cacheTokens / (promptTokens - SYSTEM_TOKENS)));
        for (long pick = 0; pick < picks; pick++) {
            pick(nextRequest(promptTokens));
        }
    }

    /** One of a hundred system prompts, and then text that no endpoint has. */
    Request nextRequest(int tokens) {
        sent++;
        Text text = Text.EMPTY.then(sent % 100, SYSTEM_TOKENS).then(100L + sent, tokens - SYSTEM_TOKENS);
        return new Request("model", "", text.toPrompt(), true);
    }

    /** Makes an explained pick, and ends the oldest request once there are four for each endpoint. */
    void pick(Request request) throws NoEndpointException {
        open.add(scheduler.schedule(request, null, new Explainer(false)));
        if (open.size() > 4 * datastore.snapshot().endpoints().size()) {
            open.remove().close();
        }
    }
}
