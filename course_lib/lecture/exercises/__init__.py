"""The checks behind the lectures' exercises. The notebooks hold the worked solutions."""

from course_lib.lecture.exercises import (
    attention,
    bert,
    blocks,
    decoding,
    long_sequences,
    positions,
)

EXERCISES = {
    question.name: question
    for module in (attention, positions, blocks, decoding, long_sequences, bert)
    for question in module.QUESTIONS
}
