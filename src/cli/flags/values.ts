import { InvalidArgumentError, type Option } from 'commander'
import { parseCid } from '../../atproto/cid.js'
import { isDid } from '../../atproto/syntax.js'
import { messageOf } from '../../base/errors.js'
import { parseDuration } from '../../base/time.js'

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

export function cid(text: string): string {
  return parseCid(text) ? text : reject('It must be a CID, like bafyrei...')
}

export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text]
}

/** For a flag whose second use would silently undo the first. */
export function once(text: string, earlier?: string): string {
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
