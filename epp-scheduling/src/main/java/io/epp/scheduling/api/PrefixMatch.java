package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;

/** How much of one prompt each endpoint of the cycle's pool held before the pick. */
public interface PrefixMatch {
    /** The blocks of the prompt that were looked up; a very long prompt's tail is not. */
    int totalBlocks();

    /** The endpoint's unbroken run from the first block. */
    int matchedBlocks(Endpoint endpoint);

    /** The same run in tokens. */
    int matchedTokens(Endpoint endpoint);
}
