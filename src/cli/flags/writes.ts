import { type Command, Option } from 'commander'
import type { Checks } from '../../repo/write/record-checks.js'
import { cid, duration, wholeNumber } from './values.js'

export function conditionOptions(command: Command): Command {
  return command
    .option('--if-version <n>', 'only if it has this version; 0 means absent', wholeNumber)
    .option('--if-cid <cid>', 'only if it has this CID', cid)
}

export function ttlOption(command: Command): Command {
  return command.option('--ttl <duration>', 'expire after 90s, 15m, 1h30m, 7d or bare seconds', duration)
}

export function fileOption(command: Command): Command {
  return command.option('--file <file>', 'read the value from a file, or - for standard input')
}

export interface CheckFlags {
  validate: boolean
  lexicons?: string
}

export function checkOptions(command: Command): Command {
  return command
    .option('--no-validate', 'store it as it is, even if a PDS would refuse it')
    .addOption(
      new Option('--lexicons <dir>', 'also check it against the schemas in this folder').conflicts(
        'validate',
      ),
    )
}

export async function checksOf({ validate, lexicons }: Partial<CheckFlags>): Promise<Checks> {
  if (lexicons === undefined) return { validate }
  return { validate, lexicons: (await import('../../formats/lexicons/reader.js')).loadLexicons(lexicons) }
}
