package io.epp.scheduling.api;

import java.util.Set;

/**
 * What the engines take a request's model name to mean, as far as their model lists tell.
 *
 * @param name one name for all the aliases that share a cache; for an adapter, its bare name
 * @param aliases every name of a base model, its path included; empty for the other kinds
 */
public record ServedModel(String name, Kind kind, Set<String> aliases) {
    /** How the lists know the name. */
    public enum Kind {
        BASE,
        ADAPTER,
        /** Every engine has listed its models and none has this one, so it may be an adapter that was loaded since. */
        UNLISTED,
        /** The lists are missing or cannot tell. */
        UNKNOWN
    }

    public ServedModel {
        aliases = Set.copyOf(aliases);
    }

    public ServedModel(String name, Kind kind) {
        this(name, kind, Set.of());
    }
}
