/**
 * An HTTP/1.1 proxy: client connections, replies, and legs to engines. The front and the sidecar are built on it.
 */
@NullMarked
package io.epp.server.http;

import org.jspecify.annotations.NullMarked;
