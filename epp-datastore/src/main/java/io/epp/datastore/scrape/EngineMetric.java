package io.epp.datastore.scrape;

/** A metric that an operator may give another name, or switch off. */
public enum EngineMetric {
    WAITING,
    RUNNING,
    KV_USAGE,
    /** A series whose labels list the LoRA adapters in use and whose value is the time of that list. */
    LORA,
    /** A series whose labels give the size and the number of KV cache blocks. */
    CACHE_INFO
}
