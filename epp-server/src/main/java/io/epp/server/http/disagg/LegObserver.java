package io.epp.server.http.disagg;

/** Hears of a proxy's requests and legs, for its series. Any thread may call. */
public interface LegObserver {
    LegObserver NONE = new LegObserver() {};

    default void onPlanned(Plan plan) {}

    /** A leg has ended. It has failed if its engine gave no whole answer, or a server's error. */
    default void onLeg(String stage, long nanos, boolean hasFailed) {}
}
