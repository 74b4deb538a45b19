package io.epp.server.metrics;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The values of one request's labels: model, target model, fairness id and priority. If no engine is known to serve its
 * model, they are not settled until the answer comes. What is counted before then waits, so that even a model's first
 * request is counted under its name. Any thread may call, since flow control has its own.
 */
final class RequestLabels {
    private final ClientLabels all;
    private final ClientLabels.Asked asked;
    private final List<Consumer<String[]>> waiting = new ArrayList<>();
    private String @Nullable [] settled;

    RequestLabels(ClientLabels all, ClientLabels.Asked asked) {
        this.all = all;
        this.asked = asked;
        settled = all.isKnown(asked) ? all.admit(asked) : null;
    }

    /** The values for a gauge, which cannot wait. */
    synchronized String[] current() {
        return settled != null ? settled : all.other(asked.priority());
    }

    synchronized void onceSettled(Consumer<String[]> count) {
        if (settled != null) {
            count.accept(settled);
        } else {
            waiting.add(count);
        }
    }

    /** An engine has served the request. Returns whether that has settled the values. */
    synchronized boolean onServed() {
        if (settled != null) {
            return false;
        }
        settleAs(all.admit(asked));
        return true;
    }

    /** Gives the final values. Another request may have shown by now that the model is served. */
    synchronized String[] settle() {
        if (settled != null) {
            return settled;
        }
        return settleAs(all.unserved(asked));
    }

    private String[] settleAs(String[] values) {
        settled = values;
        waiting.forEach(count -> count.accept(values));
        waiting.clear();
        return values;
    }
}
