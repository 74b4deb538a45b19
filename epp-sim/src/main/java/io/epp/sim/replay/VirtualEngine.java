package io.epp.sim.replay;

import io.epp.sim.engine.Engine;

/** An engine with a clock of its own, which runs only when asked. */
final class VirtualEngine {
    private final Engine engine;
    private long now;
    private long stepEnd;
    private long lastStepEnd;
    private boolean inStep;

    VirtualEngine(Engine engine) {
        this.engine = engine;
    }

    Engine engine() {
        return engine;
    }

    /** In a job's callback, the time of that event. */
    long now() {
        return now;
    }

    /** When its answers last gained a token. */
    long lastStepEnd() {
        return lastStepEnd;
    }

    /** Does all that happens before that time. Jobs submitted at one instant thus share a first step. */
    void runUntil(long time) {
        while (inStep ? stepEnd <= time : engine.hasWork() && now < time) {
            if (inStep) {
                now = stepEnd;
                lastStepEnd = stepEnd;
                engine.endStep();
            } else {
                stepEnd = now + engine.beginStep();
            }
            inStep = !inStep;
        }
        now = time;
    }
}
