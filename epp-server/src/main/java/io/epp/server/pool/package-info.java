/**
 * All that exists once for each pool: its config, discovery, scraping, KV feed, scheduler and checks.
 */
@NullMarked
package io.epp.server.pool;

import org.jspecify.annotations.NullMarked;
