/**
 * Reads each endpoint's Prometheus page into the datastore. {@link io.epp.datastore.scrape.Scraper} keeps one
 * {@code EndpointPoller} per endpoint, whose {@code EngineConnection} streams the page through a {@code SampleScanner}
 * into a {@code PageReader}. All of it runs on one thread.
 */
@NullMarked
package io.epp.datastore.scrape;

import org.jspecify.annotations.NullMarked;
