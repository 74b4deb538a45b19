/**
 * Reads each port's Prometheus page into the datastore. {@link io.epp.datastore.scrape.Scraper} runs a
 * {@code PoolPoller}, whose {@code ScrapeSchedule} gives turns to one {@code PortPoller} per port. That one's
 * {@code EngineConnection} streams the page through a {@code SampleScanner} into a {@code PageReader}, and
 * {@code RankSplitter} turns a port with several engines into several endpoints. All of it runs on one thread.
 */
@NullMarked
package io.epp.datastore.scrape;

import org.jspecify.annotations.NullMarked;
