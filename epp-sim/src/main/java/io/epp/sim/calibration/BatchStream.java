package io.epp.sim.calibration;

import io.epp.datastore.Clock;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.Flow;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Times the lines of one batch's answer as they come. It counts no events, since one may carry several tokens. */
final class BatchStream implements Flow.Subscriber<String> {
    private static final String DATA = "data:";
    private static final int MAX_ERROR_CHARS = 300;

    private final Batch batch;
    private final Set<Integer> begun = new HashSet<>();
    private final StringBuilder error = new StringBuilder();
    private final long sentAt = Clock.SYSTEM.nanos();
    private long allBegunAt;
    private long lastTokenAt;
    private long outputTokens;

    BatchStream(Batch batch) {
        this.batch = batch;
    }

    /** Call it once the response has ended. */
    synchronized Batch.Times times(int status) throws CalibrationException {
        if (status != 200 || !error.isEmpty()) {
            throw new CalibrationException("POST /v1/completions failed, with status " + status + ": " + error);
        }
        int asked = batch.prompts() * Batch.OUTPUT_TOKENS;
        if (begun.size() != batch.prompts() || outputTokens != asked) {
            throw new CalibrationException("the engine reported " + outputTokens + " output tokens in " + begun.size()
                    + " answers, and was asked for " + asked + " in " + batch.prompts()
                    + "; it must take a batch of prompts, ignore_eos and stream_options");
        }
        return new Batch.Times((double) (allBegunAt - sentAt), (double) (lastTokenAt - allBegunAt));
    }

    @Override
    public synchronized void onNext(String line) {
        long now = Clock.SYSTEM.nanos();
        if (!line.startsWith(DATA)) {
            // A line that starts with a colon only keeps the stream alive.
            noteError(line.startsWith(":") ? "" : line);
            return;
        }
        String data = line.substring(DATA.length()).strip();
        try {
            if (!data.equals("[DONE]")) {
                onEvent(JsonMapper.shared().readTree(data), now);
            }
        } catch (JacksonException e) {
            noteError(data);
        }
    }

    private void onEvent(JsonNode event, long now) {
        if (event.has("error")) {
            noteError(event.toString());
        }
        for (JsonNode choice : event.path("choices")) {
            lastTokenAt = now;
            if (begun.size() <= batch.prompts()
                    && begun.add(choice.path("index").asInt(0))) {
                allBegunAt = now;
            }
        }
        outputTokens = event.at("/usage/completion_tokens").longValue(outputTokens);
    }

    private void noteError(String text) {
        error.append(text, 0, Math.min(text.length(), MAX_ERROR_CHARS - error.length()));
    }

    @Override
    public void onSubscribe(Flow.Subscription subscription) {
        subscription.request(Long.MAX_VALUE);
    }

    /** The response's future tells of the fault. */
    @Override
    public void onError(Throwable fault) {}

    @Override
    public void onComplete() {}
}
