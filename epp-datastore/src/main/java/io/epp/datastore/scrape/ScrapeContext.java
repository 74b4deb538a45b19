package io.epp.datastore.scrape;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.netty.channel.EventLoop;
import io.netty.handler.ssl.SslContext;
import org.jspecify.annotations.Nullable;

/**
 * What the pollers of all ports share.
 *
 * @param tls null for plain HTTP
 * @param authorization that header's value; empty for none
 */
record ScrapeContext(
        Datastore datastore,
        ScrapeSettings settings,
        ScrapeBudget budget,
        Clock clock,
        Catalog catalog,
        EventLoop loop,
        @Nullable SslContext tls,
        String authorization,
        ScrapeCounts counts,
        ScrapeMemory memory) {}
