package io.epp.server.pool;

/** The text of a config, and what messages call it. */
record ConfigDocument(String source, String text) {}
