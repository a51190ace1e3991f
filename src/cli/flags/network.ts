import { type Command, Option } from 'commander'
import { MINUTE } from '../../base/time.js'
import type { NetworkOptions } from '../../pds/http.js'
import type { Servers } from '../../pds/servers.js'
import type { Context } from '../runtime/context.js'
import { duration, nonEmpty } from './values.js'

export type NetworkFlags = Servers & { timeout: number }

export function networkOptions(command: Command): Command {
  return command
    .option('--pds <url>', "talk to this server, in place of the one in the account's DID document", nonEmpty)
    .option('--plc <url>', 'the PLC directory, if not https://plc.directory', nonEmpty)
    .addOption(
      new Option('--timeout <duration>', 'give up on a request after this much silence')
        .argParser(duration)
        .default(MINUTE, '60s'),
    )
}

export function networkOf({ out }: Context, { pds, plc, timeout }: NetworkFlags): Servers & NetworkOptions {
  return {
    pds,
    plc,
    timeout: timeout || undefined,
    onNotice: (message) => out.note(message),
    onProgress: (message) => out.progress(message),
  }
}
