/** The Netty transport that every client and server of the process uses. */
@NullMarked
package io.epp.datastore.net;

import org.jspecify.annotations.NullMarked;
