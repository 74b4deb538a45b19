/** Follows agents' sessions, and keeps new ones from evicting those under way. */
@NullMarked
package io.epp.scheduling.plugins.session;

import org.jspecify.annotations.NullMarked;
