package io.epp.server.metrics;

/** A model's name in a request, and who has given that name besides the client. */
public record ModelName(String text, Source source) {
    /** Stands for the model of a request that names none. */
    static final ModelName NONE = new ModelName("", Source.CLIENT);

    /** Where a name is known from. */
    public enum Source {
        /** A rewrite or an InferenceModel names it. */
        RULE,
        /** An engine has it in its list of models. */
        LIST,
        /** Only the client has named it, so it may be made up. */
        CLIENT
    }
}
