package io.epp.kvevents;

import org.jspecify.annotations.Nullable;

/**
 * Where a pool's events come from. Either way, or both, may be in use.
 *
 * @param dialPort rank 0's port on every pod; 0 not to dial
 * @param replayPort rank 0's replay port; 0 if the engines have none
 * @param bindEndpoint such as {@code tcp://*:5557}, for engines that connect; null not to bind
 * @param topicFilter the prefix of the topics to take on the bound socket
 * @param findsDialPort whether the port that an engine advertises takes the place of {@code dialPort}
 * @param findsReplayPort the same for {@code replayPort}
 */
public record Subscription(
        int dialPort,
        int replayPort,
        @Nullable String bindEndpoint,
        String topicFilter,
        boolean findsDialPort,
        boolean findsReplayPort) {
    /** With ports that are fixed. */
    public Subscription(int dialPort, int replayPort, @Nullable String bindEndpoint, String topicFilter) {
        this(dialPort, replayPort, bindEndpoint, topicFilter, false, false);
    }

    public Subscription withoutBinding() {
        return new Subscription(dialPort, replayPort, null, topicFilter, findsDialPort, findsReplayPort);
    }
}
