package io.epp.scheduling.plugins.latency;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Gate;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;

/** Holds a request whose prefill would cost other answers their targets, for as long as its own TTFT target leaves time. */
public final class PacingGate implements Gate {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("pacing-gate", Parameters.class, PacingGate::new);

    record Parameters(
            @Default("0.2") double toleratedMisses,
            @Default("0.6") double ttftShare,
            @Default("10s") Duration maxWait) {
        Parameters {
            Require.atLeast("toleratedMisses", toleratedMisses, 0);
            Require.between("ttftShare", ttftShare, 0, 1);
        }
    }

    private final Parameters parameters;
    private final SlackScorer slack;

    private PacingGate(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        slack = context.require(context.firstOf(SlackScorer.NAME).orElse(SlackScorer.NAME), SlackScorer.class);
    }

    @Override
    public Duration hold(Cycle cycle, Placement placement) {
        double target = slack.ttftTargetOf(cycle);
        if (Double.isNaN(target)) {
            return Duration.ZERO;
        }
        Endpoint pick = placement.destinations().get(0);
        double longest = Math.min(
                parameters.ttftShare() * target - slack.secondsToFirstToken(cycle, pick),
                (double) parameters.maxWait().toMillis() / 1000);
        double spare = longest - cycle.waited().seconds();
        return spare > 0 && slack.missesOn(cycle, pick) > parameters.toleratedMisses()
                ? Duration.ofNanos((long) (1e9 * spare))
                : Duration.ZERO;
    }
}
