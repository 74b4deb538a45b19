package io.epp.scheduling.plugins.latency;

import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.SplitObstacle;

/** One request on one endpoint, as the speeds are learnt from it. */
final class Flight {
    final Cycle cycle;
    final EngineSpeed engine;
    final long sentAt;
    final boolean isStreamed;

    /** Whether this endpoint generates the answer. A prefill stage does not. */
    final boolean decodes;

    /** The prefill that this endpoint has to do, in tokens weighted by their context; 0 on the decode stage of a split request. */
    final double work;

    /** NaN if it has none. */
    final double tpotTarget;

    /** When its first token came. For an answer that is not streamed it is an estimate, made at the pick. */
    long firstAt;

    boolean hasBegun;

    /** The seconds of others' prefills that were ahead of it. */
    double backlogAtPick;

    /** The engine's total of prefill seconds when this answer began. */
    double stalledBefore;

    Flight(Cycle cycle, EngineSpeed engine, boolean decodes, double work, double tpotTarget) {
        this.cycle = cycle;
        this.engine = engine;
        this.decodes = decodes;
        this.work = work;
        this.tpotTarget = tpotTarget;
        sentAt = cycle.now();
        isStreamed = cycle.request().streaming();
    }

    /** The tokens of several sequences come at once, so their times say nothing of the engine. */
    boolean hasOneSequence() {
        SplitObstacle obstacle = cycle.request().handling().splitObstacle();
        return obstacle != SplitObstacle.SEVERAL_SEQUENCES && obstacle != SplitObstacle.BATCH;
    }
}
