/**
 * Entries of a config that only hold settings for discovery and scraping, or that name what is built in.
 */
@NullMarked
package io.epp.scheduling.plugins.settings;

import org.jspecify.annotations.NullMarked;
