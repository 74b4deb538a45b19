package io.epp.server.extproc;

import io.epp.server.request.Rejection;

/** A piece of a stream's work, which may end in a refusal. */
interface Step {
    void run() throws Rejection;
}
