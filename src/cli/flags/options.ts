import { type Command, InvalidArgumentError, Option } from 'commander'
import { parseCid } from '../../atproto/cid.js'
import { isDid } from '../../atproto/syntax.js'
import { messageOf } from '../../base/errors.js'
import type { Checks } from '../../repo/write/record-checks.js'
import { KINDS, type SnapshotOptions } from '../../formats/snapshot.js'
import { parseDuration } from '../../base/time.js'

/** `summary` is the command's line in the list; `details` and `examples` follow it in its own help. */
export function explain(command: Command, summary: string, examples: string[], details = ''): Command {
  return command
    .summary(summary)
    .description(`${summary[0].toUpperCase()}${summary.slice(1)}. ${details}`.trim())
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  repobase ${example}`).join('\n')}`)
}

function reject(problem: string): never {
  throw new InvalidArgumentError(problem)
}

export function nonEmpty(text: string): string {
  return text || reject('It is empty.')
}

export function wholeNumber(text: string): number {
  return /^\d{1,15}$/.test(text) ? +text : reject('It must be a whole number.')
}

export function duration(text: string): number {
  try {
    return parseDuration(text)
  } catch (error) {
    reject(messageOf(error))
  }
}

export function did(text: string): string {
  return isDid(text) ? text : reject('It must be a DID, like did:plc:... or did:web:example.com.')
}

export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text]
}

/** For a flag whose second use would silently undo the first. */
function once(text: string, earlier?: string): string {
  return earlier === undefined ? text : reject('It is given twice.')
}

/** One of `choices`, in any letter case. */
export function choice(option: Option, choices: readonly string[]): Option {
  return option
    .choices(choices)
    .argParser(
      (text) =>
        choices.find((choice) => choice === text.toLowerCase()) ??
        reject(`It must be one of ${choices.join(', ')}.`),
    )
}

export function filterOptions(command: Command): Command {
  return command
    .option(
      '--where <test>',
      "'PATH OP VALUE' with = != < <= > >= or ~ (contains), or a bare PATH; repeatable",
      repeated,
    )
    .option('--grep <text>', 'one of its strings contains this text; repeatable', repeated)
    .option('--since <when>', 'made at or after this date (UTC) or age, like 2024-01-31, 30d or 6mo', once)
    .option('--until <when>', 'made before this date or age', once)
}

export function pagingOptions(command: Command): Command {
  return command
    .option('--limit <n>', 'at most this many; 0 for all', wholeNumber)
    .option('--after <key>', 'start past this key')
    .option('--reverse', 'last key first')
}

export function conditionOptions(command: Command): Command {
  return command
    .option('--if-version <n>', 'only if it has this version; 0 means absent', wholeNumber)
    .option('--if-cid <cid>', 'only if it has this CID', (text) =>
      parseCid(text) ? text : reject('It must be a CID, like bafyrei...'),
    )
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

export type SourceFlags = Pick<SnapshotOptions, 'from' | 'salvage' | 'did'>

export function sourceOptions(command: Command, salvage = true): Command {
  command
    .addOption(
      choice(new Option('--from <kind>', 'the kind of a snapshot, where its content does not tell'), KINDS),
    )
    .option('--did <did>', 'which account, where a snapshot holds several or names none', did)
  return salvage ? command.option('--salvage', 'take what can be proven from a damaged CAR') : command
}

export interface ChangeFlags {
  dryRun?: boolean
  yes?: boolean
}

export function changeOptions(command: Command, asks = true): Command {
  // A command that never asks still takes --yes, so that a script can pass it to all.
  return command
    .option('--dry-run', 'show what would change, and change nothing')
    .addOption(new Option('-y, --yes', 'go ahead without asking').hideHelp(!asks))
}

export interface SideFlags {
  ours?: boolean
  theirs?: boolean
  replace?: boolean
}

export function sideOptions(command: Command): Command {
  return command
    .addOption(
      new Option('--ours', 'where both sides changed a record, keep the local edit').conflicts('theirs'),
    )
    .option('--theirs', 'where both sides changed a record, drop the local edit')
    .addOption(
      new Option('--replace', 'reset the content, DID and rev to the source').conflicts(['ours', 'theirs']),
    )
}
