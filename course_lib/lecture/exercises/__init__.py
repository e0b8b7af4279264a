"""The checks behind the lectures' exercises. The notebooks hold the worked solutions."""

from course_lib.lecture.exercises import attention, blocks, decoding, positions

EXERCISES = {
    question.name: question
    for module in (attention, positions, blocks, decoding)
    for question in module.QUESTIONS
}
