package io.epp.datastore;

import org.jspecify.annotations.Nullable;

/**
 * How an endpoint's latest scrape went.
 *
 * @param engine whose metric names the last page had; empty if none
 * @param failure null if it succeeded
 */
public record ScrapeNote(String engine, @Nullable String failure) {}
