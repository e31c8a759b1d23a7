// The interface between `./dev serve` and the code that starts each host.

/** The inputs for starting a host on loopback. */
export interface Deployment {
  /** The repository's root directory. */
  rootDirectory: string;
  /** The name of the build output directory under edge/cloudflare or edge/spin. */
  buildDirectory: string;
  port: number;
  /** The text of doorward.toml. */
  config: string;
  /** The directory in which the host stores its data. */
  stateDirectory: string;
  /** The variables and secrets, by name. */
  settings: Record<string, string>;
  /** Whether to bypass workerd's development proxy. Spin ignores it. */
  direct: boolean;
  /** Whether to discard the log, to which a load test would write thousands of lines. */
  quiet?: boolean;
}

/** A host that is listening. */
export interface RunningHost {
  /** A description of the runtime, for display. */
  runtime: string;
  stop(): Promise<void>;
}
