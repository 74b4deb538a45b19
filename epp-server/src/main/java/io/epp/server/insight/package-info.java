/** What the picker remembers of recent requests, for its debug routes, its running checks and its spans. */
@NullMarked
package io.epp.server.insight;

import org.jspecify.annotations.NullMarked;
