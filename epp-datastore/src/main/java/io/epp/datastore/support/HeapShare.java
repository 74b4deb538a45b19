package io.epp.datastore.support;

/**
 * Divides the part of the heap that is for what publishers, the engines' side channels and the state store send. Each
 * share is given in 256ths, which are mebibytes under a memory limit of 512 MiB.
 */
public enum HeapShare {
    /** Messages that are being read or decoded, or that wait for a replay. */
    KV_EVENTS(14),
    /** The bodies and replies of calls to tokenizers. */
    TOKENIZER_CALLS(7),
    /** The ports that the engines advertise for their KV events. */
    EVENT_PORTS(1),
    MODEL_LISTS(2),
    /** What has been gathered from the metrics pages that are still arriving. */
    METRICS_PAGES(1),
    /** The adapters' names from the latest metrics pages. */
    ADAPTER_NAMES(2),
    /** Placements on their way to the store. */
    PLACEMENTS(3),
    /** The other replicas' counts of requests. */
    PEER_LOAD(2),
    /** Where the stored responses are. */
    STORED_RESPONSES(3);

    private final int parts;

    HeapShare(int parts) {
        this.parts = parts;
    }

    public long bytes() {
        return Runtime.getRuntime().maxMemory() / 256 * parts;
    }
}
