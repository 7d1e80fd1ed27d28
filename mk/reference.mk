# The generated page of the manual.

MYPY += tools/reference.py

.PHONY: reference
reference: $(BUILD)/kerndiff ## write docs/reference.md from the tables in the code
	python3 tools/reference.py $< > $(BUILD)/reference.md
	mv $(BUILD)/reference.md docs
