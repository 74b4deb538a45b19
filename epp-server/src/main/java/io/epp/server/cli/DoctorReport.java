package io.epp.server.cli;

import io.epp.server.admin.EndpointJson;
import io.epp.server.admin.FindingJson;
import java.util.List;

/** What the doctor found. With {@code --json}, the components' names are the keys. */
record DoctorReport(boolean passed, List<FindingJson> checks, List<EndpointJson> endpoints) {}
