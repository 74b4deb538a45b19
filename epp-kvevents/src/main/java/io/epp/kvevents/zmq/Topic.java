package io.epp.kvevents.zmq;

/** By llm-d's convention a topic is {@code kv@publisher@model}. Both parts are empty for any other. */
record Topic(String publisher, String model) {
    private static final String PREFIX = "kv@";
    private static final Topic FREE_TEXT = new Topic("", "");

    static Topic parse(String text) {
        if (!text.startsWith(PREFIX)) {
            return FREE_TEXT;
        }
        int at = text.indexOf('@', PREFIX.length());
        return at < 0
                ? new Topic(text.substring(PREFIX.length()), "")
                : new Topic(text.substring(PREFIX.length(), at), text.substring(at + 1));
    }
}
